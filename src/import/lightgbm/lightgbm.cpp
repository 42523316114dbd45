#include "src/import/lightgbm/lightgbm.h"

#include <algorithm>
#include <string>

#include "io/base/error.h"
#include "src/import/json.h"
#include "src/import/lightgbm/categories.h"
#include "src/import/lightgbm/objective.h"
#include "src/import/lightgbm/text.h"
#include "src/import/lightgbm/tree.h"
#include "src/import/number.h"

namespace deepwood {
namespace lightgbm {
namespace {

// LightGBM's zero: a float constant that it compares with doubles.
constexpr double kTiny = 1e-35F;

bool starts_tree(std::string_view line) { return line.starts_with("Tree="); }
// The oldest files have only the second.
bool ends_trees(std::string_view line) {
  return line == "end of trees" || line == "feature importances:";
}

// One pass over the file: a header, the trees, and then notes on training.
class ModelReader {
 public:
  ModelReader(ModelFile& file, const ImportOptions& options, ModelSink& builder)
      : file_(file), options_(options), builder_(builder) {}

  Schema read() {
    file_.start_pass(0, 1);
    for (next_line(); !starts_tree(line_) && !ends_trees(line_); next_line()) read_header_line();
    check_header();
    schema_.head = make_head(objective_, outputs_);
    const size_t iterations = add_trees();
    read_notes();

    schema_.properties = {{"source", "lightgbm " + version_},
                          {"objective", objective_.substr(0, objective_.find(' '))}};
    const size_t kept = choose_iterations(options_, iterations, std::nullopt, schema_);
    if (averages_ && kept != 0) {
      // Part of the link, because LightGBM's raw score is the undivided sum.
      schema_.head.link.insert(schema_.head.link.begin(),
                               {Op::kAverage, {static_cast<double>(kept)}});
    }
    schema_.forests.push_back({Precision::kFloat64, std::vector<double>(outputs_)});
    schema_.input.absent = Absent::kZero;
    schema_.input.tiny = kTiny;
    schema_.input.integer_arrays_round_to_float = true;
    schema_.input.names_were_rewritten = true;
    return std::move(schema_);
  }

 private:
  void next_line() {
    const std::optional<std::string_view> line = file_.read_line();
    if (!line || !(file_.line_was_whole() || ends_trees(*line))) {
      fail(ErrorKind::kBadModel, "the file is cut short before \"end of trees\"");
    }
    line_ = *line;
  }

  template <class T>
  T& append(std::vector<T>& values, Reservation& memory) {
    resize_charged(values, values.size() + 1, builder_.budget(), memory, "the model's columns");
    return values.back();
  }

  void read_header_line() {
    std::string_view value = line_;
    const std::string_view key = take_until(value, '=');
    if (key == "version") {
      version_ = value;
    } else if (key == "num_tree_per_iteration" || (key == "num_class" && outputs_ == 0)) {
      outputs_ = parse_number<uint32_t>(value, key);
    } else if (key == "max_feature_idx") {
      feature_count_ = size_t{parse_number<uint32_t>(value, key)} + 1;
    } else if (key == "objective") {
      objective_ = value;
    } else if (key == "average_output") {
      averages_ = true;
    } else if (key == "feature_names") {
      for_each_word(value, ' ', [&](std::string_view name) {
        append(schema_.columns, columns_memory_).name = name;
      });
    } else if (key == "feature_infos") {
      for_each_word(value, ' ', [&](std::string_view word) {
        append(features_, features_memory_) = parse_feature_info(word);
      });
    }
  }

  void check_header() const {
    if (version_ != "v2" && version_ != "v3" && version_ != "v4") {
      fail(ErrorKind::kUnsupported,
           "version \"{:.20}\" of LightGBM's format is not supported, only v2 to v4; load the "
           "model in LightGBM 4 and save it again",
           version_);
    }
    if (outputs_ == 0 || outputs_ > kMaxSums) {
      fail(ErrorKind::kBadModel, "num_tree_per_iteration is {}, and must be from 1 to {}", outputs_,
           kMaxSums);
    }
    if (schema_.columns.size() != feature_count_ || features_.size() != feature_count_) {
      fail(ErrorKind::kBadModel,
           "max_feature_idx means {} features, but feature_names has {} and feature_infos {}",
           feature_count_, schema_.columns.size(), features_.size());
    }
  }

  // Returns the number of iterations in the file. tree_sizes is of no use here: it counts bytes,
  // so a change of line endings makes it wrong.
  size_t add_trees() {
    builder_.begin_model(Precision::kFloat64);
    TreeDraft draft(builder_, feature_count_, Precision::kFloat64);
    TreeReader reader(file_, draft);
    const size_t wanted = options_.iterations > 0 ? options_.iterations : SIZE_MAX;
    size_t trees = 0;
    bool skipping = false;
    for (; !ends_trees(line_); next_line()) {
      if (starts_tree(line_)) {
        skipping = trees / outputs_ >= wanted;
        if (!skipping) draft.add_tree([&] { reader.read().output = trees % outputs_; });
        ++trees;
      } else if (!skipping && !line_.empty()) {
        fail(ErrorKind::kBadModel, "after {} trees, \"{:.40}\" belongs to no tree", trees, line_);
      }
    }
    if (trees % outputs_ != 0) {
      fail(ErrorKind::kBadModel, "{} trees do not make whole iterations of {}", trees, outputs_);
    }
    return trees / outputs_;
  }

  // feature_infos says "none" of a feature that never varied, categorical or not.
  void mark_categorical(std::string_view list) {
    // The other form of the list has names, which only LightGBM's own program takes.
    if (list.find_first_not_of("0123456789,") != std::string_view::npos) return;
    for_each_word(list, ',', [&](std::string_view word) {
      const auto feature = parse_number<uint64_t>(word, "categorical_feature");
      if (feature < features_.size() && features_[feature].greatest < 0) {
        features_[feature].categorical = true;
      }
    });
  }

  void read_notes() {
    constexpr std::string_view kDeclared = "[categorical_feature: ";
    constexpr std::string_view kCategories = "pandas_categorical:";
    bool unfinished = false;
    while (const std::optional<std::string_view> line = file_.read_line()) {
      if (*line == "parameters:" || *line == "end of parameters") {
        unfinished = *line == "parameters:";
      } else if (line->starts_with(kDeclared) && line->ends_with(']')) {
        mark_categorical(line->substr(kDeclared.size(), line->size() - kDeclared.size() - 1));
      } else if (line->starts_with(kCategories)) {
        unfinished = false;
        read_categories(line->substr(kCategories.size()));
      } else if (!file_.line_was_whole()) {
        unfinished = true;
      }
    }
    // The category names come last, and would be lost unnoticed.
    if (unfinished) fail(ErrorKind::kBadModel, "the file is cut short after its trees");
  }

  void read_categories(std::string_view json) {
    within("pandas_categorical", [&] {
      const JsonDocument lists = parse_json(json, builder_.budget());
      if (lists.root().type() == JsonType::kNull) return;
      place_categories(lists.root(), features_, options_, schema_.columns);
    });
  }

  ModelFile& file_;
  const ImportOptions& options_;
  ModelSink& builder_;
  std::string_view line_;

  std::string version_;
  std::string objective_ = "custom";  // which has no line
  size_t outputs_ = 0;
  size_t feature_count_ = 0;
  bool averages_ = false;
  std::vector<FeatureInfo> features_;
  Reservation features_memory_;
  Schema schema_;
  Reservation columns_memory_;
};

}  // namespace
}  // namespace lightgbm

Schema import_lightgbm(ModelFile& file, const ImportOptions& options, ModelSink& builder) {
  return lightgbm::ModelReader(file, options, builder).read();
}

}  // namespace deepwood
