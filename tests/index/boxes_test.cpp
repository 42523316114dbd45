// Boxes cut by random splits, against the splits themselves.
#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>
#include <vector>

#include "index/enclosure.h"
#include "index/rtree.h"

namespace deepwood {
namespace {

constexpr int64_t kMissing = kMissingKey<int64_t>;

struct Side {
  size_t axis;
  int64_t threshold;
  std::vector<uint32_t> set;
  bool right;
  bool missing_right;

  bool takes(int64_t key) const {
    if (key == kMissing) return missing_right == right;
    return (set.empty() ? key > threshold : std::ranges::count(set, key) > 0) == right;
  }
};

struct BoxCase {
  size_t axes;
  size_t marks;
  bool splits_on_marks;
};

class Boxes : public ::testing::TestWithParam<BoxCase> {
 protected:
  Boxes() {
    for (uint32_t a = 0; a < GetParam().axes; ++a) {
      Axis& axis = space_.axes.emplace_back(Axis{a, a % 4 == 3, {}, {}});
      std::set<int64_t> marks;
      while (marks.size() < (axis.categorical ? kMaxCategoryMarks : GetParam().marks)) {
        marks.insert(axis.categorical ? random_() % 40 : any_number());
      }
      axis.marks.assign(marks.begin(), marks.end());
    }
    for (int b = 0; b < 301; ++b) {
      Box& box = boxes_.emplace_back(Box::whole(space_));
      std::vector<Side>& path = paths_.emplace_back(1 + random_() % 6);
      for (Side& side : path) {
        side = any_side();
        side.set.empty() ? box.cut(space_, side.axis, side.threshold, side.right)
                         : box.cut(space_, side.axis, side.set, side.right);
        if (side.right != side.missing_right) box.drop_missing(side.axis);
      }
    }
  }

  int64_t any_number() { return static_cast<int64_t>(random_() % 20000) - 10000; }

  Side any_side() {
    Side side{random_() % space_.axes.size(), 0, {}, random_() % 2 == 0, random_() % 2 == 0};
    const Axis& axis = space_.axes[side.axis];
    const auto pick = [&]() -> int64_t {
      if (GetParam().splits_on_marks) return axis.marks[random_() % axis.marks.size()];
      return axis.categorical ? random_() % 40 : any_number();
    };
    side.threshold = pick();
    for (int i = 0; axis.categorical && i < 9; ++i) side.set.push_back(pick());
    return side;
  }

  // On and beside the edges of a box, far away, or missing.
  std::vector<int64_t> any_row() {
    std::vector<int64_t> keys;
    for (const Axis& axis : space_.axes) {
      const uint64_t dice = random_() % 12;
      keys.push_back(dice == 0          ? kMissing
                     : axis.categorical ? static_cast<int64_t>(random_() % 42) - 1
                     : dice <= 2        ? (dice == 1 ? 1 : -1) * (kMissing - 1)
                                        : any_number());
    }
    for (const Side& side : paths_[random_() % paths_.size()]) {
      if (side.set.empty()) keys[side.axis] = side.threshold + static_cast<int>(random_() % 3) - 1;
    }
    if (random_() % 50 == 0) std::ranges::fill(keys, kMissing);
    return keys;
  }

  bool truly_encloses(size_t box, const std::vector<int64_t>& keys) const {
    return std::ranges::all_of(paths_[box],
                               [&](const Side& side) { return side.takes(keys[side.axis]); });
  }

  std::mt19937_64 random_{GetParam().axes * 1000 + GetParam().marks};
  Space space_;
  std::vector<Box> boxes_;
  std::vector<std::vector<Side>> paths_;
};

TEST_P(Boxes, TheFilterNeverLosesAnEnclosingBox) {
  constexpr size_t kGroup = 7;
  std::vector<Hull> hulls;
  for (size_t first = 0; first < boxes_.size(); first += kGroup) {
    hulls.push_back(Hull::of(space_, std::span(boxes_).subspan(first, kGroup)));
  }
  const RTree tree(hulls);
  std::vector<std::byte> planes;
  append_planes(space_, boxes_, planes);
  ASSERT_EQ(planes.size(), boxes_.size() * plane_bytes_per_box(space_));
  planes.resize(planes.size() + Enclosure::kOverread);

  size_t enclosing = 0;
  for (int trial = 0; trial < 150; ++trial) {
    const std::vector<int64_t> keys = any_row();
    const Point point = space_.point(keys.data());
    std::vector<uint16_t> found(boxes_.size());
    found.resize(Enclosure(space_, point).find(planes.data(), boxes_.size(), found.data()));
    std::vector<uint32_t> groups;
    tree.find(Hull::of(space_, point), groups);
    for (size_t b = 0; b < boxes_.size(); ++b) {
      const bool passes = std::ranges::binary_search(found, b);
      const bool truly = truly_encloses(b, keys);
      ASSERT_EQ(passes, boxes_[b].encloses(space_, point));
      // Only a split between two marks needs rounding.
      ASSERT_TRUE(GetParam().splits_on_marks ? passes == truly : passes || !truly);
      if (!passes) continue;
      ++enclosing;
      ASSERT_FALSE(boxes_[b].is_empty(space_));
      ASSERT_EQ(std::ranges::count(groups, b / kGroup), 1);
    }
  }
  EXPECT_GT(enclosing, 1000);
}

INSTANTIATE_TEST_SUITE_P(Spaces, Boxes,
                         ::testing::Values(BoxCase{1, 3, false}, BoxCase{2, 255, true},
                                           BoxCase{5, 40, false}, BoxCase{9, 256, true},
                                           BoxCase{16, 255, false}, BoxCase{16, 4095, false}));

TEST(RTree, FindsJustTheHullsThatMeetAPoint) {
  std::mt19937 random(2);
  const auto any_hull = [&](uint16_t width) {
    Hull hull;
    for (size_t a = 0; a < Hull::kAxes; ++a) {
      hull.low[a] = random() % 100;
      hull.high[a] = hull.low[a] + random() % (width + 1);
    }
    return hull;
  };
  std::vector<Hull> hulls(2000);
  for (Hull& hull : hulls) hull = any_hull(150);
  const RTree tree(hulls);
  for (int trial = 0; trial < 40; ++trial) {
    const Hull point = any_hull(0);
    std::vector<uint32_t> expected;
    for (uint32_t i = 0; i < hulls.size(); ++i) {
      if (hulls[i].meets(point)) expected.push_back(i);
    }
    std::vector<uint32_t> found;
    tree.find(point, found);
    std::ranges::sort(found);
    EXPECT_EQ(found, expected);
  }
}

TEST(Box, IsEmptyOnlyWithoutBinsAndMissingValues) {
  const Space space{{{0, false, {10, 20}, {}}}};
  Box box = Box::whole(space);
  box.cut(space, 0, 20, true);
  box.cut(space, 0, 10, false);
  EXPECT_FALSE(box.is_empty(space));
  box.drop_missing(0);
  EXPECT_TRUE(box.is_empty(space));
}

}  // namespace
}  // namespace deepwood
