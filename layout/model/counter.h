#pragma once

#include <cstddef>
#include <cstdint>
#include <tuple>
#include <vector>

namespace deepwood {

// A number looked up by the categories of several columns at once: CatBoost's CTR.
struct Counter {
  std::vector<uint32_t> columns;

  static auto fields(auto& c) { return std::tie(c.columns); }
  bool operator==(const Counter&) const = default;
};

}  // namespace deepwood
