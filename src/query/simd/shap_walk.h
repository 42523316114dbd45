#pragma once

#include "layout/format/cell.h"
#include "src/query/shap_kernel.h"

namespace deepwood {

// At a point t, a row's flow through a split goes left in the share
//   s = p + lean * t / f,  f = z * (1 - t) + t,  lean = hot * (goes left - p),
// where p is the left fraction, z the split's `cover`, and hot says whether the row took the
// earlier splits on that feature. The way down divides the flow; the way up replaces it by the
// subtree's expected value, and adds flow * (left value - right value) * ds/dt to the feature, with
// ds/dt = lean * z / f^2.
//
// `Lanes` gives the vector types Reals, Keys and Words, and must be local to its file.
template <class Lanes, size_t kVectors>
class ShapWalk {
 public:
  using Reals = typename Lanes::Reals;
  static constexpr size_t kLanes = sizeof(Reals) / sizeof(double);
  static constexpr size_t kRows = kLanes * kVectors;

  static void run(const ShapPass& pass, const ShapSplit* splits, const ShapBlock& block,
                  size_t first_row, std::byte* scratch) {
    ShapWalk walk{pass, block, first_row, reinterpret_cast<Level*>(scratch) + 1};
    Level* const top = walk.levels_ - 1;
    for (size_t q = 0; q < pass.count; ++q) {
      each([&](size_t v) { top->flows[q][0][v] = Reals{} + 1; });
    }
    top->side = 0;
    const ShapSplit* next = splits + pass.first_split;
    for (Level* level = top;;) {
      (++level)->split = next++;
      if (level->split->inner != 0) {
        walk.descend(*level);
        continue;
      }
      walk.finish_twig(*level);
      for (--level; level != top && (level->side == 1 || level->split->inner == 1); --level) {
        walk.ascend(*level);
      }
      if (level == top) return;
      level->side = 1;
    }
  }

 private:
  using Keys = typename Lanes::Keys;
  using Words = typename Lanes::Words;
  using Tile = Reals[kVectors];

  struct Level {
    const ShapSplit* split;
    size_t side;                           // of the child that is being walked
    alignas(64) double pull[kShapPoints];  // t / f
    double slope[kShapPoints];             // weight * z / f^2
    Tile lean;
    Tile hot[2];                 // by side
    Tile flows[kShapPoints][2];  // into each child, and then its value
  };
  static_assert(sizeof(Level) <=
                shap_level_size(kRows <= kNarrowBlock ? kNarrowBlock : kWideBlock));

  ShapWalk(const ShapPass& pass, const ShapBlock& block, size_t first_row, Level* levels)
      : pass_(pass), block_(block), first_row_(first_row), levels_(levels) {}

  template <class Function>
  [[gnu::always_inline]] static void each(const Function& function) {
#pragma GCC unroll 8
    for (size_t v = 0; v < kVectors; ++v) function(v);
  }

  [[gnu::always_inline]] static Reals* flow_into(Level& level, size_t q) {
    Level& above = (&level)[-1];
    return above.flows[q][above.side];
  }

  // Sets the level's constants; and for each row, whether it is hot, and whether it also goes left.
  [[gnu::always_inline]] void start(Level& level, Tile hot, Tile hot_left) const {
    const ShapSplit& split = *level.split;
    const double cover = split.cover;
    for (size_t q = 0; q < pass_.count; q += kLanes) {
      Reals t;
      Reals weight;
      __builtin_memcpy(&t, pass_.points + q, sizeof t);
      __builtin_memcpy(&weight, pass_.weights + q, sizeof weight);
      const Reals inverse = 1 / (cover * (1 - t) + t);
      *reinterpret_cast<Reals*>(level.pull + q) = t * inverse;
      *reinterpret_cast<Reals*>(level.slope + q) = weight * cover * inverse * inverse;
    }
    if (split.earlier == kNoEarlierSplit) {
      each([&](size_t v) { hot[v] = Reals{} + 1; });
    } else {
      each([&](size_t v) { hot[v] = levels_[split.earlier / 2].hot[split.earlier % 2][v]; });
    }
    const int64_t* keys = block_.keys + (split.test >> kSlotShift) * block_.stride + first_row_;
    if ((split.test & kSetTest) != 0) {
      const auto* set = reinterpret_cast<const std::byte*>(block_.sets + split.threshold);
      alignas(64) int64_t rights[kRows];
      for (size_t r = 0; r < kRows; ++r) rights[r] = is_member(keys[r], set, split.test) ? 1 : 0;
      return keep_left(rights, 0, 0, hot, hot_left);
    }
    keep_left(keys, split.threshold, split.test & kMissingLeft, hot, hot_left);
  }

  // As is_above.
  [[gnu::always_inline]] static void keep_left(const int64_t* keys, int64_t threshold,
                                               uint64_t wrap, const Tile hot, Tile hot_left) {
    const auto limit = static_cast<int64_t>(static_cast<uint64_t>(threshold) + wrap);
    each([&](size_t v) {
      const auto key = __builtin_bit_cast(Keys, reinterpret_cast<const Words*>(keys)[v] + wrap);
      hot_left[v] = key > limit ? Reals{} : hot[v];
    });
  }

  [[gnu::always_inline]] void descend(Level& level) const {
    Tile hot;
    Tile hot_left;
    Tile lean;
    start(level, hot, hot_left);
    const double fraction = level.split->left_fraction;
    each([&](size_t v) {
      level.hot[0][v] = hot_left[v];
      level.hot[1][v] = hot[v] - hot_left[v];
      level.lean[v] = lean[v] = hot_left[v] - hot[v] * fraction;
    });
    const uint32_t inner = level.split->inner;
    level.side = inner == 2 ? 1 : 0;
    for (size_t q = 0, count = pass_.count; q < count; ++q) {
      const Reals* flow = flow_into(level, q);
      const double pull = level.pull[q];
      if (inner == 3) {
        each([&](size_t v) {
          const Reals in = flow[v];
          const Reals left = in * (fraction + lean[v] * pull);
          level.flows[q][0][v] = left;
          level.flows[q][1][v] = in - left;
        });
        continue;
      }
      const double own_fraction = inner == 1 ? fraction : 1 - fraction;
      const double own_pull = inner == 1 ? pull : -pull;
      Reals* own = level.flows[q][inner - 1];
      each([&](size_t v) { own[v] = flow[v] * (own_fraction + lean[v] * own_pull); });
    }
  }

  [[gnu::always_inline]] void ascend(Level& level) const {
    const auto inner = [&](size_t side) {
      return [&level, side](size_t q, size_t v) { return level.flows[q][side][v]; };
    };
    const auto leaf = [&](size_t side) {
      return [value = level.split->values[side]](size_t, size_t) { return value; };
    };
    if (level.split->inner == 3) return join(level, inner(0), inner(1));
    if (level.split->inner == 1) return join(level, inner(0), leaf(1));
    join(level, leaf(0), inner(1));
  }

  template <class Left, class Right>
  [[gnu::always_inline]] void join(Level& level, const Left& left, const Right& right) const {
    const double fraction = level.split->left_fraction;
    Tile lean;
    Tile total = {};
    each([&](size_t v) { lean[v] = level.lean[v]; });
    for (size_t q = 0, count = pass_.count; q < count; ++q) {
      Reals* flow = flow_into(level, q);
      const double pull = level.pull[q];
      const double slope = level.slope[q];
      each([&](size_t v) {
        const auto base = right(q, v);
        const Reals gap = left(q, v) - base;
        total[v] += flow[v] * slope * gap;
        flow[v] = base + (fraction + lean[v] * pull) * gap;
      });
    }
    credit(*level.split, lean, total);
  }

  // Down and up at once, through a split between two leaves.
  [[gnu::always_inline]] void finish_twig(Level& level) const {
    Tile hot;
    Tile lean;
    Tile total = {};
    start(level, hot, lean);
    const ShapSplit& split = *level.split;
    const double fraction = split.left_fraction;
    const double gap = split.values[0] - split.values[1];
    const double mean = split.values[1] + fraction * gap;
    each([&](size_t v) { lean[v] = (lean[v] - hot[v] * fraction) * gap; });
    for (size_t q = 0, count = pass_.count; q < count; ++q) {
      Reals* flow = flow_into(level, q);
      const double pull = level.pull[q];
      const double slope = level.slope[q];
      each([&](size_t v) {
        total[v] += flow[v] * slope;
        flow[v] = mean + lean[v] * pull;
      });
    }
    credit(split, lean, total);
  }

  [[gnu::always_inline]] void credit(const ShapSplit& split, const Tile lean,
                                     const Tile total) const {
    auto* share =
        reinterpret_cast<Reals*>(block_.shares + split.share * block_.stride + first_row_);
    each([&](size_t v) { share[v] += lean[v] * total[v]; });
  }

  const ShapPass& pass_;
  const ShapBlock block_;
  const size_t first_row_;
  Level* const levels_;
};

template <class Lanes>
void walk_shap_block(const ShapPass& pass, const ShapSplit* splits, const ShapBlock& block,
                     std::byte* scratch) {
  using Wide = ShapWalk<Lanes, 8>;
  using Narrow = ShapWalk<Lanes, 1>;
  size_t row = 0;
  for (; block.stride == kWideBlock && row + 2 * Narrow::kRows < block.rows; row += Wide::kRows) {
    Wide::run(pass, splits, block, row, scratch);
  }
  for (; row < block.rows; row += Narrow::kRows) Narrow::run(pass, splits, block, row, scratch);
}

}  // namespace deepwood
