#pragma once

#include <bit>

#include "accel/cpu/simd/walk_driver.h"
#include "layout/format/cell.h"

namespace deepwood {

template <class Ops, class Key>
class Walker {
 public:
  template <class Link>
  static void score(const WalkProgram& program, const KeyBlock& block, size_t rows,
                    const Sums& sums, std::byte* scratch) {
    using Driver = WalkDriver<Ops, sizeof(WalkNode<Key, Link>)>;
    const auto* keys = static_cast<const Key*>(block.keys);
    const auto* nodes = reinterpret_cast<const WalkNode<Key, Link>*>(program.nodes);
    const auto* sets = reinterpret_cast<const std::byte*>(program.sets.data());
    auto run = finish_walks<Link, Tests::kAny>;
    if (program.sets.empty()) {
      run = Driver::has_missing(keys, rows * block.row_stride) ? finish_walks<Link, Tests::kMissing>
                                                               : finish_walks<Link, Tests::kPlain>;
    }
    Driver::drive(program, keys, block.row_stride, block.raw, 0, rows, sums,
                  *reinterpret_cast<Walks*>(scratch), [&](Walks& walks, size_t count) {
                    run(nodes, program.test_bits, sets, walks, count);
                  });
  }

  static void walk_cell(const Cell& cell, const KeyBlock& block, std::span<const uint32_t> rows,
                        uint16_t* terminals, std::byte* scratch) {
    if constexpr (sizeof(Key) == 4 && requires { typename Ops::Levels; }) {
      if (Ops::Levels::suits(cell, block, rows)) {
        return Ops::Levels::walk(cell, block, rows, terminals, scratch);
      }
    }
    const auto* keys = static_cast<const Key*>(block.keys);
    // Expanding a split costs about a twentieth of taking a row through the stored form.
    if (cell.header().splits == 0 || 20 * rows.size() < cell.header().splits + 60U) {
      for (const uint32_t row : rows)
        *terminals++ = walk_stored(cell, keys + row * block.row_stride);
      return;
    }
    auto& walks = *reinterpret_cast<Walks*>(scratch);
    auto* nodes = reinterpret_cast<WalkNode<Key, uint64_t>*>(scratch + sizeof(walks));
    const auto run = cell.header().set_words > 0 ? finish_walks<uint64_t, Tests::kAny>
                                                 : finish_walks<uint64_t, Tests::kMissing>;
    for (size_t first = 0; first < rows.size(); first += kWalksInFlight) {
      const size_t count = std::min(kWalksInFlight, rows.size() - first);
      for (size_t r = 0; r < count; ++r) {
        const Key* row = keys + rows[first + r] * block.row_stride;
        walks.rows[r] = reinterpret_cast<const std::byte*>(row);
        walks.nodes[r] = 0;
        __builtin_prefetch(row);
        __builtin_prefetch(row + block.row_stride - 1);
      }
      if (first == 0) expand(cell, nodes);  // while the rows arrive
      run(nodes, 32, cell.sets(), walks, count);
      for (size_t r = 0; r < count; ++r) *terminals++ = cell.terminal(walks.nodes[r]);
    }
  }

 private:
  static constexpr uint32_t kEmptySet = 0;
  enum class Tests : uint8_t { kPlain, kMissing, kAny };

  // Takes each walk from its node to a leaf.
  template <class Link, Tests kTests>
  static void finish_walks(const WalkNode<Key, Link>* nodes, uint32_t test_bits,
                           const std::byte* sets, Walks& walks, size_t count) {
    const Link slot_mask = (Link{1} << test_bits) - (1 << kSlotShift);
    const auto step = [=](size_t /*i*/, const std::byte* row, uint32_t& at) {
      const Link link = nodes[at].link;
      const Key threshold = nodes[at].threshold;
      const Key key = load<Key>(row + (link & slot_mask) * (sizeof(Key) >> kSlotShift));
      size_t right = kTests == Tests::kPlain ? key > threshold : is_above(key, threshold, link);
      if constexpr (kTests == Tests::kAny) {
        const size_t is_set = -static_cast<size_t>((link & kSetTest) != 0);
        // A split on a number looks in an empty set, so that nothing branches on its kind.
        const auto own = reinterpret_cast<uintptr_t>(sets) + threshold * size_t{4};
        const auto empty = reinterpret_cast<uintptr_t>(&kEmptySet);
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        const auto* set = reinterpret_cast<const std::byte*>(empty ^ ((empty ^ own) & is_set));
        const size_t member = is_member(key, set, link);
        right ^= (right ^ member) & is_set;
      }
      const size_t children = link >> test_bits;
      const size_t next = at + (children >> 2) + right;
      __builtin_prefetch(nodes + next);
      at = next;
      return ~children >> right & 1;
    };
    WalkDriver<Ops, sizeof(*nodes)>::step_in_turn(walks, count, step);
  }

  static uint32_t walk_stored(const Cell& cell, const Key* keys) {
    uint32_t node = 0;
    while (cell.is_split(node)) {
      const uint32_t split = cell.splits_before(node);
      const uint32_t test = cell.test(split);
      const Key key = keys[test >> kSlotShift];
      const Key threshold = cell.threshold<Key>(split);
      const bool right = (test & kSetTest) != 0
                             ? is_member(key, cell.sets() + 4 * size_t(threshold), test)
                             : is_above(key, threshold, test);
      node = 2 * split + 1 + static_cast<uint32_t>(right);
    }
    return cell.terminal(node);
  }

  // Writes the splits only: a walk never looks at the leaf that it ends on.
  static void expand(const Cell& stored, WalkNode<Key, uint64_t>* nodes) {
    const Cell cell = stored;  // a copy that the stores below cannot touch stays in registers
    uint32_t split = 0;
    for (uint32_t word = 0; split < cell.header().splits; ++word) {
      for (uint32_t bits = cell.shape(word); bits != 0; bits &= bits - 1, ++split) {
        const uint32_t node = 32 * word + __builtin_ctz(bits);
        const uint32_t left = 2 * split + 1;
        const uint32_t leaves = (cell.is_split(left) ? 0 : 1) | (cell.is_split(left + 1) ? 0 : 2);
        nodes[node] = {cell.threshold<Key>(split),
                       uint64_t{(left - node) << 2 | leaves} << 32 | cell.test(split)};
      }
    }
  }
};

}  // namespace deepwood
