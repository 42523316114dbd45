#include "accel/fpga/host/program.h"

#include <array>
#include <cstring>
#include <optional>
#include <random>
#include <utility>

#include "accel/fpga/host/features.h"
#include "accel/fpga/host/passes.h"
#include "accel/fpga/host/pieces.h"
#include "accel/offload/stopwatch.h"

namespace deepwood::fpga {
namespace {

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

constexpr size_t kSide = 8;
using Line [[gnu::vector_size(kSide * sizeof(uint16_t))]] = uint16_t;
using Square = std::array<Line, kSide>;

// Three perfect shuffles of the 64 numbers swap their rows and columns.
[[gnu::always_inline]] inline void transpose(Square& square) {
#pragma GCC unroll 3
  for (int round = 0; round < 3; ++round) {
    const Square before = square;
#pragma GCC unroll 4
    for (size_t i = 0; i < kSide / 2; ++i) {
      const Line top = before[i];
      const Line bottom = before[i + kSide / 2];
      square[2 * i] = __builtin_shufflevector(top, bottom, 0, 8, 1, 9, 2, 10, 3, 11);
      square[2 * i + 1] = __builtin_shufflevector(top, bottom, 4, 12, 5, 13, 6, 14, 7, 15);
    }
  }
}

// The first pass runs while the engine does other work; the rest run inside `wait`.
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

  void start(const Batch& batch) override {
    batch_ = batch;
    outcome_ = {};
    if (batch.rows > 0 && !program_.passes.empty()) start_pass(0);
  }

  Outcome wait() override {
    for (size_t p = 0; p < program_.passes.size() && batch_.rows > 0; ++p) {
      if (p > 0) start_pass(p);
      Stopwatch watch;
      outcome_.cycles += program_.processor.wait(workspace_);
      outcome_.times.kernel += watch.lap();
      const Pass& pass = program_.passes[p];
      workspace_.leaves->download(batch_.rows * pass.pieces.size() * sizeof(uint16_t));
      keep_exits(pass);
      outcome_.times.download += watch.lap();
    }
    return outcome_;
  }

  void terminals(size_t tree, std::span<uint32_t> out) const override {
    const uint32_t top = program_.top_pieces[tree];
    if (program_.pieces[top].exits.empty()) {
      std::copy_n(&exits_[top * batch_.rows], out.size(), out.begin());
      return;
    }
    for (size_t row = 0; row < out.size(); ++row) {
      Link link = {Link::kPiece, top};
      while (link.kind == Link::kPiece) {
        const std::vector<Link>& exits = program_.pieces[link.index].exits;
        const uint16_t exit = exits_[link.index * batch_.rows + row];
        link = exit < exits.size() ? exits[exit] : Link{Link::kLeaf, UINT32_MAX};
      }
      out[row] = link.index;
    }
  }

 private:
  void start_pass(size_t p) {
    Stopwatch watch;
    const Pass& pass = program_.passes[p];
    if (p == 0 || pass.features != program_.passes[p - 1].features) {
      program_.features->write_keys(batch_.keys, batch_.rows, pass.features,
                                    reinterpret_cast<uint16_t*>(workspace_.keys->host()),
                                    pass.row_words() * kKeysInWord);
      workspace_.keys->upload(batch_.rows * pass.row_words() * kWordBytes);
    }
    outcome_.times.upload += watch.lap();
    program_.processor.start(program_.loads[p], batch_.rows, workspace_);
    outcome_.times.kernel += watch.lap();
  }

  // Turns the leaves from row by row to piece by piece, a few cache lines of each at a time.
  void keep_exits(const Pass& pass) {
    constexpr size_t kTileRows = 128;
    const size_t rows = batch_.rows;
    const size_t width = pass.pieces.size();
    const auto* leaves = reinterpret_cast<const uint16_t*>(workspace_.leaves->host());
    std::array<uint16_t, kTileRows> ignored;
    for (size_t first = 0; first < rows; first += kTileRows) {
      const size_t count = std::min(kTileRows, rows - first);
      for (size_t column = 0; column < width; column += kSide) {
        const size_t columns = std::min(kSide, width - column);
        std::array<uint16_t*, kSide> to{};
        for (size_t i = 0; i < columns; ++i) {
          const uint32_t piece = pass.pieces[column + i];
          to[i] = piece == Pass::kIdle ? ignored.data() : &exits_[piece * rows + first];
        }
        const uint16_t* from = leaves + first * width + column;
        size_t row = 0;
        for (; columns == kSide && row + kSide <= count; row += kSide) {
          Square square;
          for (size_t i = 0; i < kSide; ++i) {
            std::memcpy(&square[i], from + (row + i) * width, sizeof(Line));
          }
          transpose(square);
          for (size_t i = 0; i < kSide; ++i) std::memcpy(to[i] + row, &square[i], sizeof(Line));
        }
        for (; row < count; ++row) {
          for (size_t i = 0; i < columns; ++i) to[i][row] = from[row * width + i];
        }
      }
    }
  }

  const FpgaProgram& program_;
  Workspace workspace_;
  Batch batch_;
  Outcome outcome_;
  std::vector<uint16_t> exits_;  // piece by piece
};

std::unique_ptr<Lane> FpgaProgram::make_lane() { return std::make_unique<FpgaLane>(*this); }

}  // namespace

std::unique_ptr<Program> make_program(Processor& processor, const Placement& placement) {
  return std::make_unique<FpgaProgram>(processor, placement);
}

}  // namespace deepwood::fpga
