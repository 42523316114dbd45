#include "accel/kernel.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "accel/cpu/bitsliced.h"
#include "accel/cpu/fans.h"
#include "accel/cpu/lanes.h"
#include "accel/cpu/walk.h"

namespace deepwood {

Destinations::Destinations(const Schema& schema) {
  uint32_t sum = 0;
  for (const Forest& forest : schema.forests) {
    forests_.push_back({.sum = sum, .precision = forest.sum});
    sum += forest.base.size();
  }
}

std::vector<uint32_t> order_by_destination(size_t count,
                                           const std::function<Destination(size_t)>& destination) {
  std::vector<uint32_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  if (std::ranges::all_of(order, [&](uint32_t tree) { return destination(tree).width == 1; })) {
    std::ranges::stable_sort(order, {}, [&](uint32_t tree) { return destination(tree).sum; });
  }
  return order;
}

std::span<const KernelKind> kernel_kinds() {
  static constexpr std::array<KernelKind, 4> kKinds = {{
      {"bitsliced", forecast_bitsliced, make_bitsliced},
      {"fans", forecast_fans, make_fans, true},
      {"lanes", forecast_lanes, make_lanes},
      {"walk", forecast_walk, make_walk},
  }};
  return kKinds;
}

}  // namespace deepwood
