#include "accel/cuda/program.h"
#include "io/base/environment.h"
#include "io/base/size.h"

namespace deepwood::gpu {
namespace {

// Empty if the variable is not set.
std::string_view chosen_by(const char* variable, std::initializer_list<std::string_view> choices) {
  const std::string value = environment_value(variable);
  if (value.empty()) return {};
  std::string listed;
  for (const std::string_view choice : choices) {
    if (choice == value) return choice;
    listed += fmt::format("{}{}", listed.empty() ? "" : ", ", choice);
  }
  fail(ErrorKind::kInvalidArgument, "{} is \"{}\", not one of {}", variable, value, listed);
}

class GpuDevice final : public Device {
 public:
  explicit GpuDevice(std::unique_ptr<Gpu> gpu)
      : gpu_(std::move(gpu)),
        kernel_(chosen_by("DEEPWOOD_CUDA_KERNEL", {kPerfectKernel, kLinkedKernel, kDeepKernel})),
        bus_(chosen_by("DEEPWOOD_CUDA_BUS", {"keys", "ranks"})) {
    traits_.name = gpu_->facts().name;
    // The allocator rounds up, and loading a kernel takes some too.
    traits_.memory = gpu_->facts().free_memory / 10 * 9;
    traits_.adds = true;
    traits_.max_tree_splits = kLeafBit - 1;
    traits_.chunk_rows = size_t{1} << 17;
    traits_.lanes = 16;
  }

  const DeviceTraits& traits() const override { return traits_; }

  Offer offer(const Placement& placement) const override {
    const Schema& schema = placement.schema;
    const Footprint trees = choose(placement);
    const bool adds = placement.yield == Yield::kSums;
    const size_t terminals =
        placement.trees.size() * (has_narrow_terminals(placement.trees) ? 2 : 4);
    size_t transit = adds ? 0 : placement.chunk_rows * terminals;
    if (trees.kernel != kDeepKernel)
      transit = std::min(trees.scratch_bytes, most_rank_bytes(placement));

    Offer offer;
    offer.kernel = trees.kernel;
    offer.device_memory = fixed_bytes(placement) + tree_bytes(placement, trees);
    if (offer.device_memory > placement.memory) {
      offer.refusal = fmt::format("it needs {} there, and {} is free",
                                  format_size(offer.device_memory), format_size(placement.memory));
    }
    offer.host_memory = trees.host_bytes + placement.lanes * (transit + kAlignment);
    offer.streamed_bytes = trees.streamed_bytes;
    const size_t raw = adds ? schema.raw_columns.size() * sizeof(double) : 0;
    offer.upload_bytes_per_row = static_cast<double>(row_keys(schema) * key_bytes(schema) + raw);
    offer.download_bytes_per_row =
        static_cast<double>(adds ? schema.sum_count() * sum_bytes(schema) : terminals);
    offer.kernel_seconds_per_row =
        trees.multiprocessor_seconds / static_cast<double>(gpu_->facts().multiprocessors);
    return offer;
  }

  std::unique_ptr<Program> load(const Placement& placement) override {
    const std::string_view kernel = choose(placement).kernel;
    return make_program(*gpu_, placement,
                        kernel == kDeepKernel ? make_deep(*gpu_, placement, tree_room(placement))
                                              : make_shallow(*gpu_, placement, kernel),
                        bus_.empty() ? std::nullopt : std::optional(bus_ == "ranks"));
  }

  void copy_to_host(void* to, const void* from, size_t bytes) const override {
    gpu_->copy(to, from, bytes);
  }

 private:
  static size_t fixed_bytes(const Placement& placement) {
    return table_bytes(placement.schema) + placement.lanes * LaneLayout(placement).scratch;
  }
  static size_t tree_room(const Placement& placement) {
    return placement.memory - std::min(placement.memory, fixed_bytes(placement));
  }
  static size_t tree_bytes(const Placement& placement, const Footprint& trees) {
    return trees.device_bytes + placement.lanes * trees.scratch_bytes;
  }

  Footprint choose(const Placement& placement) const {
    const auto shallow =
        kernel_ == kDeepKernel ? std::nullopt : shallow_footprint(placement, kernel_);
    // If only their lanes do not fit, a refusal brings smaller chunks.
    if (shallow && shallow->device_bytes <= placement.memory / 2) return *shallow;
    return deep_footprint(placement, tree_room(placement));
  }

  std::unique_ptr<Gpu> gpu_;
  std::string_view kernel_;
  std::string_view bus_;
  DeviceTraits traits_;
};

}  // namespace

std::unique_ptr<Device> make_device(std::unique_ptr<Gpu> gpu) {
  return std::make_unique<GpuDevice>(std::move(gpu));
}

}  // namespace deepwood::gpu
