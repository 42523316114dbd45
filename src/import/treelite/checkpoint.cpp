#include "src/import/treelite/checkpoint.h"

#include <algorithm>
#include <limits>
#include <type_traits>

namespace deepwood {
namespace {

constexpr uint8_t kFloat32 = 2;
constexpr uint8_t kFloat64 = 3;
constexpr size_t kMaxName = 256;

template <class T>
T read_scalar(ModelFile& file) {
  T value;
  file.read(&value, sizeof value);
  return value;
}

// The array grows as its bytes arrive, so a false length takes no more memory than the file has.
template <class Stored = void, class T>
void read_array(ModelFile& file, ChargedVector<T>& array) {
  const auto size = read_scalar<uint64_t>(file);
  array.clear();
  while (array.size() < size) {
    const size_t first = array.size();
    const size_t count = std::min<uint64_t>(size - first, 4096);
    array.resize(first + count);
    if constexpr (std::is_void_v<Stored>) {
      file.read(&array[first], count * sizeof(T));
    } else {
      Stored stored[4096];
      file.read(stored, count * sizeof(Stored));
      std::copy_n(stored, count, &array[first]);
    }
  }
}

void skip_array(ModelFile& file, uint64_t element_size) {
  uint64_t bytes = 0;
  if (__builtin_mul_overflow(read_scalar<uint64_t>(file), element_size, &bytes)) {
    fail(ErrorKind::kBadModel, "the array before byte {} is larger than any file", file.offset());
  }
  file.skip(bytes);
}

// Later 4.x versions may add fields, which by the format's rules an older reader can do without.
void skip_optional_fields(ModelFile& file) {
  for (auto count = read_scalar<int32_t>(file); count > 0; --count) {
    skip_array(file, 1);  // the name
    skip_array(file, read_scalar<uint64_t>(file));
  }
}

void check_size(size_t size, size_t expected, std::string_view field) {
  if (size != expected) {
    fail(ErrorKind::kBadModel, "{} has {} entries, not {}", field, size, expected);
  }
}

void check_range(int64_t value, int64_t least, int64_t most, std::string_view field) {
  if (value < least || value > most) {
    fail(ErrorKind::kBadModel, "{} is {}, not from {} to {}", field, value, least, most);
  }
}

// Reads the version and the types, and returns whether they are floats.
bool read_types(ModelFile& file) {
  const auto major = read_scalar<int32_t>(file);
  const auto minor = read_scalar<int32_t>(file);
  file.skip(sizeof(int32_t));
  if (major != 4) {
    fail(ErrorKind::kUnsupported,
         "checkpoints of Treelite {}.{} are not supported; save the model with Treelite 4", major,
         minor);
  }
  const auto thresholds = read_scalar<uint8_t>(file);
  const auto leaves = read_scalar<uint8_t>(file);
  if (thresholds != leaves || (leaves != kFloat32 && leaves != kFloat64)) {
    fail(ErrorKind::kUnsupported,
         "thresholds of type {} with leaves of type {} are not supported; both must be float32, or "
         "both float64",
         thresholds, leaves);
  }
  return leaves == kFloat32;
}

}  // namespace

TreeliteHeader::TreeliteHeader(ModelFile& file)
    : holds_floats(read_types(file)),
      classes(file.budget(), "the checkpoint's header"),
      tree_targets(file.budget(), "the checkpoint's header"),
      tree_classes(file.budget(), "the checkpoint's header"),
      base_scores(file.budget(), "the checkpoint's header") {
  const auto trees = read_scalar<uint64_t>(file);
  const auto feature_count = read_scalar<int32_t>(file);
  check_range(feature_count, 1, kMaxColumns, "num_feature");
  features = feature_count;
  task = read_scalar<Task>(file);
  if (task >= Task::kCount) {
    fail(ErrorKind::kUnsupported, "task type {} is not supported", static_cast<int>(task));
  }
  averages = read_scalar<uint8_t>(file) != 0;

  const auto targets = read_scalar<int32_t>(file);
  check_range(targets, 1, kMaxSums, "num_target");
  read_array(file, classes);
  check_size(classes.size(), targets, "num_class");
  for (const int32_t count : classes) check_range(count, 1, kMaxSums / targets, "num_class");
  most_classes = std::ranges::max(classes);
  skip_array(file, sizeof(int32_t));  // the leaves' shape, which their targets and classes imply

  read_array(file, tree_targets);
  check_size(tree_targets.size(), trees, "target_id");
  read_array(file, tree_classes);
  check_size(tree_classes.size(), trees, "class_id");
  const int32_t fewest_classes = std::ranges::min(classes);
  for (size_t tree = 0; tree < trees; ++tree) {
    const int32_t target = tree_targets[tree];
    check_range(target, -1, targets - 1, "a target_id");
    const int32_t count = target < 0 ? fewest_classes : classes[target];
    check_range(tree_classes[tree], -1, count - 1, "a class_id");
  }

  const auto name_size = read_scalar<int64_t>(file);
  check_range(name_size, 0, kMaxName, "the length of the postprocessor's name");
  postprocessor.resize(name_size);
  file.read(postprocessor.data(), postprocessor.size());
  sigmoid_alpha = read_scalar<float>(file);
  ratio_c = read_scalar<float>(file);
  read_array(file, base_scores);
  check_size(base_scores.size(), targets * most_classes, "base_scores");
  skip_array(file, 1);  // free-form attributes
  skip_optional_fields(file);
}

void TreeliteTree::read(ModelFile& file, bool holds_floats) {
  const auto nodes = read_scalar<int32_t>(file);
  check_range(nodes, 1, kMaxTreeNodes, "num_nodes");
  file.skip(1);  // whether any split is categorical
  const auto read_any = [&]<class T>(Array<T>& array) {
    if constexpr (std::is_same_v<T, double>) {
      if (holds_floats) return read_array<float>(file, array);
    }
    read_array(file, array);
  };
  const auto read_by_node = [&](auto& array, std::string_view field) {
    read_any(array);
    check_size(array.size(), nodes, field);
  };
  read_by_node(kinds, "node_type");
  read_by_node(lefts, "cleft");
  read_by_node(rights, "cright");
  read_by_node(features, "split_index");
  read_by_node(missing_left, "default_left");
  read_by_node(leaf_values, "leaf_value");
  read_by_node(thresholds, "threshold");
  read_by_node(operators, "cmp");
  read_by_node(listed_go_right, "category_list_right_child");
  read_any(leaf_vectors);
  read_by_node(leaf_vector_begins, "leaf_vector_begin");
  read_by_node(leaf_vector_ends, "leaf_vector_end");
  read_any(categories);
  read_by_node(category_begins, "category_list_begin");
  read_by_node(category_ends, "category_list_end");

  // Each statistic is followed by its flags of presence; one that is absent is stored as zero.
  read_array(file, row_counts);
  skip_array(file, 1);
  read_array(file, hessians);
  skip_array(file, 1);
  skip_array(file, sizeof(double));  // gains
  skip_array(file, 1);
  skip_optional_fields(file);  // of the tree
  skip_optional_fields(file);  // of its nodes
}

}  // namespace deepwood
