#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

namespace deepwood {

// A file that appears at its path whole or not at all, even if the process is killed. Until
// `commit`, whatever was there stays. Failures throw kIo.
//
// A symbolic link is followed, and a file that is replaced passes on its mode. A pipe, a device or
// /dev/stdout cannot be replaced, and is written straight through. Where the file system has no
// nameless files (NFS), a killed process leaves a hidden temporary file beside the path.
class AtomicFile {
 public:
  explicit AtomicFile(const std::string& path);
  ~AtomicFile();

  // Buffered.
  void append(std::span<const std::byte> bytes);
  // Replaces bytes that were appended before.
  void overwrite(uint64_t offset, std::span<const std::byte> bytes);
  uint64_t size() const;

  // False for an output that is written straight through.
  bool can_read_back() const;
  // Flushes, and returns a path that reads the bytes so far while this object lives. A file that is
  // never committed thus serves as a spill file.
  std::string readable_path();
  void commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood
