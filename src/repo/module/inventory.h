#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "layout/read/wood_file.h"
#include "src/repo/module/records.h"

namespace deepwood::repo {

// A .wood file, with the hash and the place of each of its trees.
class Inventory {
 public:
  // Reads and checks every tree. Damage throws kDamaged, with the file's name. `budget` must
  // outlive the inventory.
  Inventory(std::unique_ptr<BlockSource> source, Budget& budget, const std::function<void()>& poll);

  const WoodFile& file() const { return *file_; }
  const Digest& hash() const { return hash_; }
  // By tree: its key in the catalogue, and where it lies in this file.
  const std::vector<std::string>& keys() const { return keys_; }
  const std::vector<StoredTree>& places() const { return places_; }

 private:
  void read_all(const std::function<void()>& poll);

  Reservation memory_;
  std::unique_ptr<WoodFile> file_;
  Digest hash_ = {};
  std::vector<std::string> keys_;
  std::vector<StoredTree> places_;
};

// The offset of each entry in those pages of a directory.
std::vector<uint64_t> entry_offsets(std::span<const Ref> pages);

}  // namespace deepwood::repo
