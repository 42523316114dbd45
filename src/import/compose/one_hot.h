#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "layout/model/source_tree.h"
#include "src/import/compose/pipeline.h"

namespace deepwood {

// A feature that takes just two values, by whether an encoder's code is one certain number. A split
// on it is a test of the code, so the feature itself need never be computed.
class OneHot {
 public:
  struct Place {
    PipelineValue codes;
    uint32_t hot_code = 0;
  };

  // Nothing, unless `value` comes from a test of a table's output.
  static std::optional<Place> locate(const Pipeline& pipeline, PipelineValue value);
  // One more than the greatest that the table gives; 0 unless it gives only codes, from 0 up to
  // about its own length, and numbers below zero.
  static size_t count_codes(const Pipeline& pipeline, PipelineValue codes);

  // `value` has a place. It goes through `rules`, and then `slot` reads it.
  OneHot(const Pipeline& pipeline, PipelineValue value, std::span<const Transform> rules,
         const Slot& slot);

  const Place& place() const { return place_; }
  // Whether the hot rows go left at a split on a number. Nothing, unless the others go the other
  // way whatever the rows' type and form.
  std::optional<bool> hot_goes_left(const SourceNode& split) const;

 private:
  Place place_;
  std::vector<std::array<double, 2>>
      values_;  // cold and hot, for each kind of rows; none if refused
};

}  // namespace deepwood
