#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "src/import/model_file.h"
#include "src/import/tree_draft.h"

namespace deepwood::lightgbm {

// Reads one tree after another, in the same memory.
class TreeReader {
 public:
  TreeReader(ModelFile& file, TreeDraft& draft) : file_(file), draft_(draft) {}

  // From the line after "Tree=" to the next blank one. Fills the draft, but for its output.
  SourceTree& read();

 private:
  // The numbers of one line.
  template <class T>
  struct List {
    std::string_view key;
    std::vector<T> values = {};
    Reservation memory = {};
  };

  template <class Visit>
  void for_each_list(const Visit& visit);
  template <class T>
  void parse(std::string_view text, List<T>& list);
  void read_lines();
  void expand_category_sets(SourceTree& tree);
  void convert_splits(SourceTree& tree);
  void convert_linear_leaves(SourceTree& tree);

  ModelFile& file_;
  TreeDraft& draft_;
  size_t leaves_ = 0;

  List<uint32_t> leaf_total_{"num_leaves"};
  List<uint32_t> features_{"split_feature"};
  List<double> thresholds_{"threshold"};
  List<uint8_t> decisions_{"decision_type"};
  List<int32_t> lefts_{"left_child"};
  List<int32_t> rights_{"right_child"};
  List<double> leaf_values_{"leaf_value"};
  List<double> covers_{"leaf_count"};
  List<uint32_t> set_bounds_{"cat_boundaries"};
  List<uint32_t> set_words_{"cat_threshold"};
  List<uint8_t> linear_{"is_linear"};
  List<double> constants_{"leaf_const"};
  List<uint32_t> term_counts_{"num_features"};
  List<uint32_t> term_features_{"leaf_features"};
  List<double> coefficients_{"leaf_coeff"};
};

}  // namespace deepwood::lightgbm
