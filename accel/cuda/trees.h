#pragma once

#include <memory>
#include <optional>

#include "accel/cuda/gpu.h"

// The ways in which a model's trees can lie on a GPU.
namespace deepwood::gpu {

inline constexpr size_t kAlignment = 256;

// A batch, in the device's memory.
struct DeviceBatch {
  size_t rows = 0;
  const std::byte* keys = nullptr;  // row after row; null if `scratch` has their ranks already
  const double* raw = nullptr;
  Sums sums;
  std::byte* scratch = nullptr;  // for kTerminals, it ends up holding them
};

// What the trees would take, at most.
struct Footprint {
  std::string_view kernel;
  size_t device_bytes = 0;
  size_t scratch_bytes = 0;  // of each lane
  size_t host_bytes = 0;
  size_t streamed_bytes = 0;
  double multiprocessor_seconds = 0;  // for each row
};

// Thread-safe once it is finished.
class Trees {
 public:
  virtual ~Trees() = default;

  virtual void add(const Tree& tree) = 0;
  virtual void finish() = 0;
  virtual size_t scratch_bytes() const = 0;
  virtual void enqueue(Stream& stream, const DeviceBatch& batch) const = 0;

  // What the rows' ranks take; 0 if the kernels need whole keys.
  virtual size_t rank_bytes(size_t /*rows*/) const { return 0; }
  // Makes on the host what `enqueue` would make at the start of `scratch`.
  virtual void rank(const void* /*keys*/, size_t /*rows*/, uint8_t* /*ranks*/) const {}
};

inline constexpr std::string_view kPerfectKernel = "perfect";
inline constexpr std::string_view kLinkedKernel = "linked";
inline constexpr std::string_view kDeepKernel = "deep";

// Nothing unless the trees are shallow, with scalar leaves and no sets of categories. `wanted` is
// one of the first two names, or empty for the one that suits their shape.
std::optional<Footprint> shallow_footprint(const Placement& placement, std::string_view wanted);
std::unique_ptr<Trees> make_shallow(Gpu& gpu, const Placement& placement, std::string_view kernel);

// `room` is for the trees and all lanes' scratch. For kSums, trees that do not fit are streamed.
Footprint deep_footprint(const Placement& placement, size_t room);
std::unique_ptr<Trees> make_deep(Gpu& gpu, const Placement& placement, size_t room);

// Whether terminals take 16 bits.
bool has_narrow_terminals(std::span<const TreeEntry> trees);

// Throws kDamaged unless the tree is within the bounds that memory was planned from.
inline void require_as_placed(bool holds) {
  if (!holds) fail(ErrorKind::kDamaged, "a tree does not match its entry in the directory");
}

template <class Function>
auto with_key(const Schema& schema, const Function& function) {
  return schema.keys == Precision::kFloat32 ? function(int32_t{}) : function(int64_t{});
}

inline size_t key_bytes(const Schema& schema) {
  return with_key(schema, [](auto key) { return sizeof(key); });
}

// Keys from one row to the next. A chunk gives a model without slots one.
inline uint32_t row_keys(const Schema& schema) { return std::max<size_t>(schema.slots.size(), 1); }

// Appends the items, aligned for any load, and returns their offset.
template <class T>
size_t append_array(Buffer& image, const std::vector<T>& items) {
  image.resize((image.size() + 15) / 16 * 16);
  const size_t offset = image.size();
  append(image, std::as_bytes(std::span(items)));
  return offset;
}

}  // namespace deepwood::gpu
