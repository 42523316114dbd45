#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "src/import/charged.h"
#include "src/import/model_file.h"

// The fields of a Treelite 4 checkpoint, as they are stored.
namespace deepwood {

struct TreeliteHeader {
  enum class Task : uint8_t { kBinary, kRegression, kMulticlass, kRanking, kIsolation, kCount };

  // Reads the header, and checks that its arrays agree.
  explicit TreeliteHeader(ModelFile& file);

  bool holds_floats = false;  // thresholds and leaves, which are doubles otherwise
  size_t features = 0;
  Task task = Task::kRegression;
  bool averages = false;
  ChargedVector<int32_t> classes;  // by target
  size_t most_classes = 0;
  // By tree. At -1, the tree's leaves are vectors, over all targets or all classes.
  ChargedVector<int32_t> tree_targets;
  ChargedVector<int32_t> tree_classes;
  std::string postprocessor;
  float sigmoid_alpha = 1;
  float ratio_c = 1;
  ChargedVector<double> base_scores;  // `most_classes` for each target
};

struct TreeliteTree {
  enum class Kind : uint8_t { kLeaf, kNumerical, kCategorical };
  enum class Operator : uint8_t { kEqual = 1, kLess, kLessOrEqual, kGreater, kGreaterOrEqual };

  explicit TreeliteTree(Budget& budget) : budget(budget) {}
  // Reads the next tree, and checks that each array by node has all the nodes.
  void read(ModelFile& file, bool holds_floats);

  template <class T>
  using Array = ChargedVector<T>;
  static constexpr std::string_view kPurpose = "the tree being read";

  Budget& budget;
  Array<Kind> kinds{budget, kPurpose};
  Array<int32_t> lefts{budget, kPurpose};
  Array<int32_t> rights{budget, kPurpose};
  Array<int32_t> features{budget, kPurpose};
  Array<uint8_t> missing_left{budget, kPurpose};
  Array<double> leaf_values{budget, kPurpose};
  Array<double> thresholds{budget, kPurpose};
  Array<Operator> operators{budget, kPurpose};
  Array<uint8_t> listed_go_right{budget, kPurpose};
  Array<double> leaf_vectors{budget, kPurpose};
  Array<uint64_t> leaf_vector_begins{budget, kPurpose};
  Array<uint64_t> leaf_vector_ends{budget, kPurpose};
  Array<uint32_t> categories{budget, kPurpose};
  Array<uint64_t> category_begins{budget, kPurpose};
  Array<uint64_t> category_ends{budget, kPurpose};
  // These two may be empty.
  Array<uint64_t> row_counts{budget, kPurpose};
  Array<double> hessians{budget, kPurpose};
};

}  // namespace deepwood
