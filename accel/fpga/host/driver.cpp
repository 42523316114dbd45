#include "accel/fpga/host/driver.h"

#include <algorithm>
#include <chrono>
#include <optional>
#include <random>
#include <utility>

#include "accel/fpga/host/features.h"
#include "accel/fpga/host/passes.h"
#include "accel/fpga/host/pieces.h"
#include "accel/fpga/host/processor.h"
#include "io/base/size.h"

namespace deepwood::fpga {
namespace {

// The clock that the packaging script asks for. Measurements scale the forecasts made from it.
constexpr double kClockHertz = 300e6;
// Enough for the rows of a pass to take longer than loading its nodes.
constexpr size_t kChunkRows = 32768;

// A leaf's number has as many bits as a node's address, and there is one leaf more than nodes.
size_t piece_limit(const Shape& shape, size_t features) {
  return std::min(shape.nodes - 1, features > shape.features ? shape.features : UINT32_MAX);
}

class FpgaProgram final : public Program {
 public:
  FpgaProgram(Processor& processor, const Placement& placement)
      : processor(processor), chunk_rows(placement.chunk_rows), schema_(placement.schema) {}

  void add(const Tree& tree) override {
    Tree& kept = trees_.emplace_back();
    kept.nodes = tree.nodes;
    kept.sets = tree.sets;
    kept.covers = tree.covers;
  }

  void finish() override {
    const Features& made = features.emplace(schema_, trees_);
    for (Tree& tree : trees_) {
      add_pieces(std::exchange(tree, {}), made, piece_limit(processor.shape(), made.count()),
                 pieces);
      top_pieces.push_back(pieces.size() - 1);
    }
    passes = plan_passes(pieces, made.count(), processor.shape());
    std::random_device random;
    for (const Pass& pass : passes) {
      const size_t bytes = pass.node_words * kWordBytes;
      Buffer& nodes = *buffers_.emplace_back(processor.allocate(map::READ_NODES, bytes));
      write_nodes(pass, pieces, nodes.host());
      nodes.upload(bytes);
      loads.push_back({&nodes, std::uniform_int_distribution<uint64_t>()(random),
                       static_cast<uint32_t>(pass.node_words),
                       static_cast<uint32_t>(pass.row_words()), pass.trees, pass.groups});
    }
    for (Piece& piece : pieces) piece.nodes = std::vector<EngineNode>();
  }

  std::unique_ptr<Lane> make_lane() override;

  Processor& processor;
  size_t chunk_rows;
  std::optional<Features> features;
  std::vector<Piece> pieces;
  std::vector<uint32_t> top_pieces;  // by tree
  std::vector<Pass> passes;
  std::vector<Load> loads;  // by pass

 private:
  const Schema& schema_;
  std::vector<Tree> trees_;  // until all the marks are known
  std::vector<std::unique_ptr<Buffer>> buffers_;
};

// Adds the time since it was made or last asked to one stage.
class Stopwatch {
 public:
  void charge(double& stage) {
    const auto now = std::chrono::steady_clock::now();
    stage += std::chrono::duration<double>(now - std::exchange(since_, now)).count();
  }

 private:
  std::chrono::steady_clock::time_point since_ = std::chrono::steady_clock::now();
};

class FpgaLane final : public Lane {
 public:
  explicit FpgaLane(const FpgaProgram& program)
      : program_(program), exits_(program.pieces.size() * program.chunk_rows) {
    size_t key_bytes = 0;
    size_t leaves = 0;
    for (const Pass& pass : program.passes) {
      key_bytes = std::max(key_bytes, pass.row_words() * kWordBytes);
      leaves = std::max(leaves, pass.pieces.size());
    }
    workspace_ = program.processor.make_workspace(key_bytes * program.chunk_rows,
                                                  leaves * sizeof(uint16_t) * program.chunk_rows);
  }

  void start(const Batch& batch) override { batch_ = batch; }

  Outcome wait() override {
    Outcome outcome;
    const size_t rows = batch_.rows;
    Stopwatch watch;
    for (size_t p = 0; p < program_.passes.size() && rows > 0; ++p) {
      const Pass& pass = program_.passes[p];
      if (p == 0 || pass.features != program_.passes[p - 1].features) {
        program_.features->write_keys(batch_.keys, rows, pass.features,
                                      reinterpret_cast<uint16_t*>(workspace_.keys->host()),
                                      pass.row_words() * kKeysInWord);
        workspace_.keys->upload(rows * pass.row_words() * kWordBytes);
      }
      watch.charge(outcome.times.upload);
      outcome.cycles += program_.processor.run(program_.loads[p], rows, workspace_);
      watch.charge(outcome.times.kernel);
      workspace_.leaves->download(rows * pass.pieces.size() * sizeof(uint16_t));
      keep_exits(pass);
      watch.charge(outcome.times.download);
    }
    return outcome;
  }

  void terminals(size_t tree, std::span<uint32_t> out) const override {
    for (size_t row = 0; row < out.size(); ++row) {
      Link link = {Link::kPiece, program_.top_pieces[tree]};
      do {
        const std::vector<Link>& exits = program_.pieces[link.index].exits;
        const uint16_t exit = exits_[link.index * batch_.rows + row];
        if (exit >= exits.size()) {
          fail(ErrorKind::kIo, "{} gave a leaf that tree {} does not have",
               program_.processor.transport().name(), tree);
        }
        link = exits[exit];
      } while (link.kind == Link::kPiece);
      out[row] = link.index;
    }
  }

 private:
  // Turns the leaves from row by row to piece by piece, a cache line of each at a time.
  void keep_exits(const Pass& pass) {
    constexpr size_t kTileRows = 64;
    const size_t rows = batch_.rows;
    const size_t width = pass.pieces.size();
    const auto* leaves = reinterpret_cast<const uint16_t*>(workspace_.leaves->host());
    for (size_t first = 0; first < rows; first += kTileRows) {
      const size_t end = std::min(rows, first + kTileRows);
      for (size_t i = 0; i < width; ++i) {
        if (pass.pieces[i] == Pass::kIdle) continue;
        uint16_t* exits = &exits_[pass.pieces[i] * rows];
        for (size_t row = first; row < end; ++row) exits[row] = leaves[row * width + i];
      }
    }
  }

  const FpgaProgram& program_;
  Workspace workspace_;
  Batch batch_;
  std::vector<uint16_t> exits_;  // piece by piece
};

std::unique_ptr<Lane> FpgaProgram::make_lane() { return std::make_unique<FpgaLane>(*this); }

class FpgaDevice final : public Device {
 public:
  explicit FpgaDevice(std::unique_ptr<Transport> transport) : processor_(std::move(transport)) {
    const Shape& shape = processor_.shape();
    traits_.name = fmt::format("{}, {} engines of {} splits", processor_.transport().name(),
                               shape.engines(), shape.nodes);
    traits_.memory = processor_.transport().memory();
    traits_.max_tree_splits = piece_limit(shape, 0);
    traits_.chunk_rows = kChunkRows;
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
    return std::make_unique<FpgaProgram>(processor_, placement);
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
