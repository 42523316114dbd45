#include "src/import/onnx/onnx.h"

#include <algorithm>
#include <array>
#include <utility>

#include "src/import/compose/composer.h"
#include "src/import/onnx/ensembles.h"
#include "src/import/onnx/surroundings.h"

namespace deepwood {
namespace {

constexpr size_t kMaxReaders = 20;  // that follow the file at once

// An option that the older operators give by name, and TreeEnsemble by position in `names`.
std::string read_choice(const OnnxNode& ensemble, std::string_view attribute,
                        std::span<const std::string_view> names, size_t usual) {
  if (ensemble.op != "TreeEnsemble") return ensemble.text(attribute, names[usual]);
  const auto code = static_cast<size_t>(ensemble.integer(attribute, static_cast<int64_t>(usual)));
  return code < names.size() ? std::string(names[code]) : std::to_string(code);
}

std::string read_transform(const OnnxNode& ensemble) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"NONE", "SOFTMAX", "LOGISTIC", "SOFTMAX_ZERO", "PROBIT"});
  return read_choice(ensemble, "post_transform", kNames, 0);
}

std::vector<Step> link_of(const std::string& transform) {
  if (transform == "LOGISTIC") return {{Op::kSigmoid, {}}};
  if (transform == "SOFTMAX") return {{Op::kSoftmax, {}}};
  if (transform != "NONE") {
    fail(ErrorKind::kUnsupported, "the post_transform {:.40} is not supported", transform);
  }
  return {};
}

bool read_averages(const OnnxNode& ensemble) {
  constexpr auto kNames = std::to_array<std::string_view>({"AVERAGE", "SUM", "MIN", "MAX"});
  const std::string name = read_choice(ensemble, "aggregate_function", kNames, 1);
  if (name != "AVERAGE" && name != "SUM") {
    fail(ErrorKind::kUnsupported, "the aggregate_function {:.40} is not supported", name);
  }
  return name == "AVERAGE";
}

std::vector<double> read_base(const OnnxNode& ensemble, size_t outputs) {
  std::vector<double> base;
  ListReader list = ensemble.list("base_values");
  while (list.more() && base.size() < outputs) base.push_back(list.number());
  list.finish();
  if (base.size() > 1 && base.size() != outputs) {
    fail(ErrorKind::kBadModel, "there are {} base values for {} outputs", base.size(), outputs);
  }
  return base;
}

Target read_labels(const OnnxNode& classifier) {
  Target target;
  const bool is_text = classifier.has("classlabels_strings");
  target.type = is_text ? LabelType::kText : LabelType::kInteger;
  ListReader list = classifier.list(is_text ? "classlabels_strings" : "classlabels_int64s");
  while (list.more() && target.labels.size() < kMaxSums) {
    target.labels.push_back(is_text ? list.text() : std::to_string(list.integer()));
  }
  list.finish();
  if (target.labels.size() < 2) {
    fail(ErrorKind::kUnsupported, "a classifier with {} labels is not supported",
         target.labels.size());
  }
  return target;
}

// Whether a classifier of two labels has a single score, which then is that of the second label.
// Where ONNX's own evaluators disagree on what such a model means, it is refused.
bool has_one_score(const OnnxNode& classifier, std::span<const double> base) {
  std::array<bool, 2> weighted{};
  for (ListReader ids = classifier.list("class_ids"); ids.more();) weighted[ids.index(2)] = true;
  if (weighted[0] && weighted[1]) return false;
  if (weighted[1] || (base.size() == 2 && base[0] != base[1])) {
    fail(ErrorKind::kUnsupported,
         "a classifier of two labels with {} is not supported, since ONNX's evaluators disagree on "
         "its scores; pack the model that it was converted from",
         weighted[1] ? "weights for the second alone" : "one score and two base values");
  }
  return true;
}

bool has_negative_weight(const OnnxNode& classifier) {
  for (ListReader weights = classifier.list("class_weights"); weights.more();) {
    if (weights.number() < 0) return true;
  }
  return false;
}

// Sets the head's target, and returns the number of sums.
size_t describe_classifier(const OnnxNode& classifier, std::vector<double>& base, Head& head) {
  Target& target = head.targets.emplace_back(read_labels(classifier));
  head.labels_from_margins = true;
  base = read_base(classifier, target.labels.size());
  if (target.labels.size() != 2 || !has_one_score(classifier, base)) return target.labels.size();
  base.resize(std::min<size_t>(base.size(), 1));
  target.rule = Rule::kAbove;
  if (head.link.empty()) {
    // A forest's weights are shares of a probability; a booster's are margins.
    target.threshold = has_negative_weight(classifier) ? 0 : 0.5;
  } else if (head.link[0].op == Op::kSoftmax) {
    head.link = {{Op::kMultiply, {2}}, {Op::kSigmoid, {}}};  // of the score and its negative
  }
  return 1;
}

size_t count_columns(uint64_t declared, size_t used, const ImportOptions& options) {
  if (declared > kMaxColumns || (declared != 0 && declared < used)) {
    fail(ErrorKind::kBadModel, "the input has {} columns, and the trees need {}; the limit is {}",
         declared, used, kMaxColumns);
  }
  if (declared != 0) return declared;
  used = std::max<size_t>(used, 1);
  if (options.on_notice) {
    options.on_notice(fmt::format(
        "the graph does not give the width of its input; rows need {} columns, which reach the "
        "last that a tree tests",
        used));
  }
  return used;
}

Schema import_ensemble(const OnnxGraph& graph, const OnnxSurroundings& around,
                       const ImportOptions& options, ModelSink& builder) {
  const OnnxNode& ensemble = *around.ensemble;
  const std::string transform = read_transform(ensemble);
  const bool averages = read_averages(ensemble);

  Schema schema;
  // The graph does not say what its source made of an entry that a sparse matrix leaves out.
  schema.input.absent = Absent::kRefused;
  schema.properties = {{"source", graph.producer.empty() ? "onnx" : "onnx from " + graph.producer},
                       {"objective", ensemble.op + " " + transform}};
  Head& head = schema.head;
  head.arithmetic = around.sums;
  head.link = link_of(transform);
  std::vector<double> base;
  auto outputs = static_cast<size_t>(ensemble.integer("n_targets", 1));
  if (ensemble.op == "TreeEnsembleClassifier") {
    outputs = describe_classifier(ensemble, base, head);
  } else if (outputs == 0 || outputs > kMaxSums) {
    fail(ErrorKind::kBadModel, "n_targets is {}, not from 1 to {}", outputs, kMaxSums);
  } else {
    base = read_base(ensemble, outputs);
  }
  head.link.insert(head.link.end(), around.steps.begin(), around.steps.end());
  schema.forests = {{around.sums, std::vector<double>(outputs)}};

  builder.begin_model(around.keys);
  OnnxTreeConverter converter(builder, around.keys);
  if (ensemble.op == "TreeEnsemble") {
    read_trees_by_root(ensemble, outputs, converter);
  } else {
    read_trees_by_id(ensemble, head.targets.empty() ? "target" : "class", outputs, converter);
  }
  if (converter.tree_count() == 0) fail(ErrorKind::kBadModel, "its {} has no trees", ensemble.op);
  if (averages) head.to_margin = {{Op::kAverage, {static_cast<double>(converter.tree_count())}}};
  if (!base.empty()) head.to_margin.push_back({Op::kAdd, std::move(base)});

  const size_t columns = count_columns(around.columns, converter.feature_count(), options);
  const Reservation column_memory =
      builder.budget().reserve(columns * sizeof(Column), "the model's columns");
  schema.columns.resize(columns);
  return schema;
}

Schema import_pipeline(const OnnxGraph& graph, OnnxSurroundings& around, OnnxPipeline steps,
                       const ImportOptions& options, ModelSink& builder) {
  around.columns = steps.features.size();
  const Reservation column_memory =
      builder.budget().reserve(2 * around.columns * sizeof(Column), "the model's columns");
  Composer composer(builder, around.keys, std::move(steps.pipeline), {{std::move(steps.features)}});
  Schema own;
  own.keys = around.keys;
  own.input.absent = Absent::kRefused;
  own.columns.resize(around.columns);
  composer.expect(std::move(own));
  own = import_ensemble(graph, around, options, composer);
  Schema whole;
  whole.properties = own.properties;
  whole.input.arrays_hold_codes = false;
  whole.input.names_were_rewritten = own.input.names_were_rewritten = true;
  composer.end_model(std::move(own));
  return composer.finish(std::move(whole));
}

}  // namespace

bool is_onnx(std::string_view start) {
  // There is no signature. The first field is the version of the format, and then comes a string
  // or a message: the producer, the graph or the operator set.
  return start.size() > 2 && start[0] == '\x08' && start[1] > 0 && (start[2] & 7) == 2;
}

Schema import_onnx(ModelFile& file, const ImportOptions& options, ModelSink& builder) {
  refuse_iterations(options, "an ONNX model");
  const Reservation reader_memory =
      builder.budget().reserve(kMaxReaders * ProtoReader::kBufferSize, "reading the model file");
  // The reads jump about the file, so their position is no measure of progress.
  file.start_pass(0, 0);
  const OnnxGraph graph = read_onnx_graph(file);
  OnnxSurroundings around = trace_graph(graph, builder.budget());
  Schema schema = around.pipeline ? import_pipeline(graph, around, std::move(*around.pipeline),
                                                    options, builder)
                                  : import_ensemble(graph, around, options, builder);
  if (options.on_progress) options.on_progress(1);
  return schema;
}

}  // namespace deepwood
