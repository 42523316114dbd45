#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "layout/format/format.h"
#include "layout/model/key_block.h"
#include "layout/model/tree.h"

namespace deepwood {

// Kernels may read, and ignore, this many bytes past the last key.
inline constexpr size_t kKeyPadding = 256;

// The running sums of some rows, one sum after another, each in its forest's type.
struct Sums {
  std::byte* data = nullptr;
  size_t stride = 0;  // in bytes

  template <class Real>
  [[gnu::always_inline]] Real* column(size_t sum) const {
    return reinterpret_cast<Real*>(data + sum * stride);
  }
};

// Where a tree adds.
struct Destination {
  uint32_t sum = 0;  // among all forests'
  uint32_t width = 1;
  Precision precision = Precision::kFloat64;
  LeafKind leaf_kind = LeafKind::kScalar;

  bool operator==(const Destination&) const = default;
};

class Destinations {
 public:
  explicit Destinations(const Schema& schema);
  Destination of(const TreeRole& role) const {
    const Destination& forest = forests_[role.forest];
    return {forest.sum + role.output, role.width, forest.precision, role.leaf_kind};
  }

 private:
  std::vector<Destination> forests_;
};

// An order of `count` trees that brings those of one sum together, and keeps each sum's own order.
std::vector<uint32_t> order_by_destination(size_t count,
                                           const std::function<Destination(size_t)>& destination);

// Roughly how long scoring takes. Only comparisons between two of these mean much.
struct Cost {
  double per_tile = 0;  // seconds for each `tile_rows` rows, or part of them
  size_t tile_rows = 1;

  double seconds(size_t rows) const {
    const size_t tiles = (rows + tile_rows - 1) / tile_rows;
    return per_tile * static_cast<double>(tiles);
  }
};

inline constexpr double kCycle = 1 / 3e9;

// A whole model in RAM, in a form that scores fast. Thread-safe once it is finished.
class Kernel {
 public:
  virtual ~Kernel() = default;

  virtual void add(const Tree& tree) = 0;
  // False if the trees turned out not to suit the kernel.
  virtual bool finish() = 0;

  struct Needs {
    size_t chunk_rows = 0;  // the most to pass at once
    // Keys are slot after slot, and they and the sums have room for `chunk_rows` rows however few
    // are passed. Otherwise keys are row after row.
    bool whole_tiles = false;
    size_t scratch = 0;  // for each thread, aligned to 64
    size_t memory = 0;   // what the kernel holds
    Cost cost;
  };
  const Needs& needs() const { return needs_; }

  // Adds every tree to `sums`, in order.
  virtual void accumulate(const KeyBlock& keys, size_t rows, const Sums& sums,
                          std::byte* scratch) const = 0;

 protected:
  Needs needs_;
};

// What a kernel expects of a model, from its directory alone.
struct Forecast {
  size_t memory = 0;  // at most, while it is built
  double build_seconds = 0;
  Cost cost;
};

struct Isa;

struct KernelKind {
  std::string_view name;
  // Nothing if the kernel cannot score the model.
  std::optional<Forecast> (*forecast)(const Isa&, const Schema&, std::span<const TreeEntry>);
  // The schema must outlive the kernel.
  std::unique_ptr<Kernel> (*make)(const Isa&, const Schema&, std::span<const TreeEntry>);
  bool wants_covers = false;  // it is faster if the trees come with their notes
};

std::span<const KernelKind> kernel_kinds();

template <class T>
size_t memory_of(const std::vector<T>& values) {
  return values.capacity() * sizeof(T);
}

}  // namespace deepwood
