#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "src/import/importer.h"
#include "src/import/json.h"

namespace deepwood {

// What becomes of a CatBoost model's sums: scale, bias, link and labels.
class CatBoostLoss {
 public:
  // `root` is the model without its trees, and must outlive this object.
  CatBoostLoss(JsonValue root, Budget& budget);

  const std::string& name() const { return name_; }
  // The output column of each of a leaf's `dimension` values. A class that was declared but never
  // seen has a column, and no value.
  std::vector<uint32_t> output_columns(size_t dimension) const;
  // Fills in the forest and the head.
  void describe(size_t dimension, const ImportOptions& options, Schema& schema) const;

 private:
  enum class Kind : uint8_t {
    kRaw,
    kExponent,
    kUncertainty,
    kBinary,  // each column on its own
    kSoftmax,
    kOneVersusAll,
    kCustom,
  };

  Kind kind(size_t dimension) const;
  bool has_a_column_a_class(size_t dimension) const;
  void read_classes(JsonValue info);
  Target binary_target(size_t dimension) const;
  void add_scale_and_bias(const std::vector<uint32_t>& columns, size_t width, Head& head) const;

  JsonValue root_;
  std::string name_;
  Target classes_;                   // with no labels, if the model names none
  std::vector<uint32_t> positions_;  // among the labels, of each class that training saw
};

}  // namespace deepwood
