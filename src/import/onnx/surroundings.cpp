#include "src/import/onnx/surroundings.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>
#include <utility>

#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr size_t kMaxNodes = 256;
constexpr auto kOperators = std::to_array<std::string_view>(
    {"TreeEnsemble", "TreeEnsembleClassifier", "TreeEnsembleRegressor", "Add", "Cast", "Div", "Exp",
     "Identity", "Mul", "Reshape", "Sigmoid", "ZipMap"});

using Nodes = std::vector<const OnnxNode*>;  // in the graph's order

const OnnxNode* first_ensemble(const OnnxGraph& graph) {
  const auto found = std::ranges::find_if(
      graph.nodes, [](const OnnxNode& node) { return node.op.starts_with("TreeEnsemble"); });
  return found == graph.nodes.end() ? nullptr : &*found;
}

// Those that the ensemble's input comes from; none, if they only change one matrix's type.
Nodes preprocessing_nodes(const OnnxGraph& graph, const OnnxNode& ensemble) {
  Nodes found;
  std::set<std::string_view> needed = {ensemble.inputs[0]};
  for (const OnnxNode* node = &ensemble; node != graph.nodes.data();) {
    --node;
    const auto is_needed = [&](const std::string& name) { return needed.contains(name); };
    if (std::ranges::none_of(node->outputs, is_needed)) continue;
    found.push_back(node);
    needed.insert(node->inputs.begin(), node->inputs.end());
  }
  std::ranges::reverse(found);
  const auto only_casts = [](const OnnxNode* n) { return n->op == "Cast" || n->op == "Identity"; };
  return graph.inputs.size() == 1 && std::ranges::all_of(found, only_casts) ? Nodes() : found;
}

void refuse_unknown_operators(const OnnxGraph& graph, const Nodes& ahead) {
  std::set<std::string_view> unknown;
  for (const OnnxNode& node : graph.nodes) {
    const bool is_known = std::ranges::binary_search(ahead, &node)
                              ? is_preprocessing(node.op)
                              : std::ranges::count(kOperators, node.op) != 0;
    if (!is_known) unknown.insert(node.op);
  }
  std::string names;
  for (const std::string_view name : unknown) {
    names += fmt::format("{}{:.60}", names.empty() ? "" : ", ", name);
  }
  if (!unknown.empty()) {
    fail(ErrorKind::kUnsupported,
         "these ONNX operators are not supported: {:.600}; pack the model that this one was "
         "converted from, or convert its trees alone",
         names);
  }
}

// What one of the graph's values is.
struct Value {
  enum class Role : uint8_t { kRows, kLabels, kScores };

  Role role = Role::kRows;
  bool is_double = false;        // of rows
  bool was_rounded = false;      // the same
  std::vector<Step> steps = {};  // of scores
};

class Tracer {
 public:
  Tracer(const OnnxGraph& graph, const Nodes& ahead, Budget& budget)
      : graph_(graph), ahead_(ahead), budget_(budget) {}

  OnnxSurroundings trace() {
    start();
    for (const OnnxNode& node : graph_.nodes) {
      if (std::ranges::binary_search(ahead_, &node)) continue;
      if (node.op.starts_with("TreeEnsemble")) {
        take_ensemble(node);
      } else {
        values_[node.outputs[0]] = apply(node);
      }
    }
    if (result_.ensemble == nullptr) {
      fail(ErrorKind::kUnsupported, "this ONNX graph has no tree ensemble");
    }
    std::optional<std::vector<Step>> steps;
    for (const std::string& name : graph_.outputs) {
      const Value& output = value(name);
      if (output.role == Value::Role::kLabels) continue;
      if (output.role == Value::Role::kRows || (steps && *steps != output.steps)) {
        fail(ErrorKind::kUnsupported,
             "the output \"{:.60}\" is not supported: a graph may give only one kind of score",
             name);
      }
      steps = output.steps;
    }
    if (steps) result_.steps = *steps;
    return std::move(result_);
  }

 private:
  void start() {
    if (!ahead_.empty()) {
      const std::string& rows = first_ensemble(graph_)->inputs[0];
      result_.pipeline = trace_preprocessing(graph_, ahead_, rows, budget_);
      values_[rows] = {Value::Role::kRows, result_.pipeline->is_double};
      return;
    }
    if (graph_.inputs.size() != 1) {
      fail(ErrorKind::kUnsupported, "a graph of {} inputs must join them ahead of its trees",
           graph_.inputs.size());
    }
    const OnnxInput& input = graph_.inputs[0];
    const OnnxType type = input.type;
    require_input_type(input, false);
    result_.columns = input.columns;
    values_[input.name] = {Value::Role::kRows, type == OnnxType::kDouble, type == OnnxType::kFloat};
  }

  const Value& value(const std::string& name) const {
    const auto found = values_.find(name);
    if (found == values_.end()) {
      fail(ErrorKind::kBadModel, "\"{:.60}\" is used, but does not come from the input", name);
    }
    return found->second;
  }

  void take_ensemble(const OnnxNode& node) {
    const Value rows = value(node.inputs[0]);
    if (result_.ensemble != nullptr) {
      fail(ErrorKind::kUnsupported, "a graph with a second {} is not supported", node.op);
    }
    result_.ensemble = &node;
    result_.sums = rows.is_double ? Precision::kFloat64 : Precision::kFloat32;
    result_.keys = rows.was_rounded ? Precision::kFloat32 : result_.sums;
    for (size_t i = 0; i < node.outputs.size(); ++i) {
      const bool labels = i == 0 && is_classifier();
      values_[node.outputs[i]] = {labels ? Value::Role::kLabels : Value::Role::kScores};
    }
  }

  bool is_classifier() const { return result_.ensemble->op == "TreeEnsembleClassifier"; }

  // The first few values of an input that is a constant.
  std::vector<double> constant(const OnnxNode& node, size_t input) const {
    std::vector<double> numbers;
    if (input >= node.inputs.size()) return numbers;
    const auto found = graph_.constants.find(node.inputs[input]);
    if (found == graph_.constants.end()) return numbers;
    for (ListReader list(*node.file, found->second); list.more() && numbers.size() < 3;) {
      numbers.push_back(list.number());
    }
    return numbers;
  }

  bool cast(const OnnxNode& node, Value& value) const {
    const auto to = static_cast<OnnxType>(node.integer("to", 0));
    if (value.role == Value::Role::kLabels) {
      const bool is_text = result_.ensemble->has("classlabels_strings");
      return to == (is_text ? OnnxType::kString : OnnxType::kInt64);
    }
    value.is_double = to == OnnxType::kDouble;
    value.was_rounded = value.was_rounded || to == OnnxType::kFloat;
    return to == OnnxType::kFloat || to == OnnxType::kDouble;
  }

  // ZipMap names the columns of the scores, and here they take the ensemble's labels.
  bool has_same_labels(const OnnxNode& zip_map) const {
    const bool is_text = zip_map.has("classlabels_strings");
    const char* name = is_text ? "classlabels_strings" : "classlabels_int64s";
    ListReader ours = zip_map.list(name);
    ListReader theirs = result_.ensemble->list(name);
    while (ours.more() && theirs.more()) {
      if (is_text ? ours.text() != theirs.text() : ours.integer() != theirs.integer()) return false;
    }
    return !ours.more() && !theirs.more();
  }

  bool keeps_rows(const OnnxNode& reshape, const Value& value) const {
    if (value.role == Value::Role::kScores && is_classifier()) return false;
    const auto width = static_cast<double>(result_.ensemble->integer("n_targets", 1));
    const std::vector<double> shape = constant(reshape, 1);
    return shape == std::vector{-1.0, width} || (width == 1 && shape == std::vector{-1.0});
  }

  bool compute(const OnnxNode& node, size_t operand, Value& scores) const {
    Step step{node.op == "Exp" ? Op::kExp : Op::kSigmoid, {}};
    if (node.op != "Exp" && node.op != "Sigmoid") {
      step.op = node.op == "Add" ? Op::kAdd : node.op == "Mul" ? Op::kMultiply : Op::kDivide;
      step.arguments = constant(node, 1 - operand);
      if (step.arguments.size() != 1) return false;
      if (step.op != Op::kAdd && step.arguments[0] == 1) return true;
    }
    scores.steps.push_back(step);
    // A classifier of two classes has two columns in the graph, and one here.
    return !is_classifier();
  }

  Value apply(const OnnxNode& node) const {
    const bool commutes = (node.op == "Add" || node.op == "Mul") && node.inputs.size() == 2;
    const size_t operand = commutes && graph_.constants.contains(node.inputs[0]) ? 1 : 0;
    Value result = value(node.inputs[operand]);
    const bool is_scores = result.role == Value::Role::kScores;
    bool understood = true;
    if (node.op == "Cast") {
      understood = cast(node, result);
    } else if (node.op == "ZipMap") {
      understood = is_scores && has_same_labels(node);
    } else if (node.op == "Reshape") {
      understood = result.role != Value::Role::kRows && keeps_rows(node, result);
    } else if (node.op != "Identity") {
      understood = is_scores && compute(node, operand, result);
    }
    if (!understood) refuse_operator(node, node.inputs[operand]);
    return result;
  }

  const OnnxGraph& graph_;
  const Nodes& ahead_;
  Budget& budget_;
  std::map<std::string, Value> values_;
  OnnxSurroundings result_;
};

}  // namespace

OnnxSurroundings trace_graph(const OnnxGraph& graph, Budget& budget) {
  const OnnxNode* ensemble = first_ensemble(graph);
  const Nodes ahead = ensemble == nullptr || ensemble->inputs.empty()
                          ? Nodes()
                          : preprocessing_nodes(graph, *ensemble);
  refuse_unknown_operators(graph, ahead);
  for (const OnnxNode& node : graph.nodes) {
    if (node.inputs.empty() || node.outputs.empty()) {
      fail(ErrorKind::kBadModel, "a {} node has no input or no output", node.op);
    }
  }
  if (graph.nodes.size() - ahead.size() > kMaxNodes) {
    fail(ErrorKind::kUnsupported,
         "graphs of more than {} operators, beside a pipeline's, are not supported", kMaxNodes);
  }
  return Tracer(graph, ahead, budget).trace();
}

}  // namespace deepwood
