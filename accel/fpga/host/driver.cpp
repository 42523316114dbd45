#include "accel/fpga/host/driver.h"

#include <algorithm>
#include <utility>

#include "accel/fpga/host/features.h"
#include "accel/fpga/host/pieces.h"
#include "accel/fpga/host/processor.h"
#include "accel/fpga/host/program.h"
#include "io/base/size.h"

namespace deepwood::fpga {
namespace {

// The clock that the packaging script asks for. Measurements scale the forecasts made from it.
constexpr double kClockHertz = 300e6;
// Enough for the rows of a pass to take longer than loading its nodes.
constexpr size_t kChunkRows = 32768;
// The host takes longer over a leaf than the engines do, so many threads help.
constexpr size_t kLanes = 32;

class FpgaDevice final : public Device {
 public:
  explicit FpgaDevice(std::unique_ptr<Transport> transport) : processor_(std::move(transport)) {
    const Shape& shape = processor_.shape();
    traits_.name = fmt::format("{}, {} engines of {} splits", processor_.transport().name(),
                               shape.engines(), shape.nodes);
    traits_.memory = processor_.transport().memory();
    traits_.max_tree_splits = piece_limit(shape, 0);
    traits_.chunk_rows = kChunkRows;
    traits_.lanes = kLanes;
  }

  const DeviceTraits& traits() const override { return traits_; }

  Offer offer(const Placement& placement) const override {
    const Shape& shape = processor_.shape();
    size_t splits = 0;
    size_t marks = 0;
    for (const TreeEntry& tree : placement.trees) {
      splits += tree.splits;
      marks += tree.splits + tree.set_codes;
    }
    const size_t features =
        std::min(splits, placement.schema.slots.size()) + marks / Features::kMaxMarks;
    const size_t limit = piece_limit(shape, features);
    size_t nodes = 0;
    size_t pieces = 0;
    double steps = 0;
    for (const TreeEntry& tree : placement.trees) {
      const size_t most = most_nodes(tree.splits, tree.set_codes);
      nodes += most;
      pieces += most_pieces(most, limit);
      steps += std::clamp<double>(tree.mean_depth, 1, std::max(tree.depth, 1U));
    }

    const auto rounded_up = [](size_t count, size_t unit) { return (count + unit - 1) / unit; };
    const size_t row_words = 1 + std::min<size_t>(features, shape.features) / kKeysInWord;
    const size_t rounds = rounded_up(pieces, shape.engines());
    // A pass takes a round or more, unless its features run out first.
    const size_t most_passes = features > shape.features ? pieces : rounds;
    const size_t node_bytes =
        (nodes + most_passes * shape.engines()) * kWordBytes + most_passes * kPageBytes;
    const size_t leaf_bytes = rounds * shape.engines() * sizeof(uint16_t);
    const size_t lane_bytes =
        placement.chunk_rows * (row_words * kWordBytes + leaf_bytes) + 3 * kPageBytes;

    Offer offer;
    offer.kernel = "engines";
    offer.device_memory = node_bytes + placement.lanes * lane_bytes;
    const size_t building = (splits + placement.trees.size()) * 2 * sizeof(Node) +
                            marks * Features::kBytesPerMark + nodes * sizeof(EngineNode);
    offer.host_memory = offer.device_memory + building + (nodes + pieces) * sizeof(Link) +
                        placement.lanes * placement.chunk_rows * pieces * sizeof(uint16_t);
    if (offer.device_memory > placement.memory) {
      offer.refusal = fmt::format("they need {}", format_size(offer.device_memory));
    }

    const size_t trees = placement.trees.size();
    const size_t passes = rounded_up(splits, size_t{shape.engines()} * shape.nodes);
    // The engines, the keys going in, or the leaves coming out: whichever is slowest.
    const double cycles =
        std::max({steps / static_cast<double>(std::clamp<size_t>(trees, 1, shape.engines())),
                  static_cast<double>(passes * row_words),
                  static_cast<double>(rounded_up(trees, shape.lanes))});
    offer.upload_bytes_per_row = static_cast<double>(row_words * kWordBytes);
    offer.download_bytes_per_row =
        static_cast<double>(rounded_up(trees, shape.lanes) * shape.lanes * sizeof(uint16_t));
    offer.kernel_seconds_per_row = cycles / kClockHertz;
    offer.streamed_bytes = passes > 1 ? splits * kWordBytes : 0;
    return offer;
  }

  std::unique_ptr<Program> load(const Placement& placement) override {
    return make_program(processor_, placement);
  }

 private:
  Processor processor_;
  DeviceTraits traits_;
};

}  // namespace

std::unique_ptr<Device> open_device(std::unique_ptr<Transport> transport) {
  return std::make_unique<FpgaDevice>(std::move(transport));
}

}  // namespace deepwood::fpga
