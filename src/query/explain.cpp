#include "src/query/explain.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "layout/read/tree_reader.h"
#include "src/engine/cell_store.h"
#include "src/query/row_story.h"
#include "src/rows/files/printable.h"

namespace deepwood {
namespace {

constexpr int kBarWidth = 20;

using Line = std::array<std::string, 4>;

std::string aligned(std::span<const Line> lines) {
  const auto length = [](const std::string& text) -> size_t {
    return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
  };
  std::array<size_t, 4> widths = {};
  for (const Line& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) widths[i] = std::max(widths[i], length(line[i]));
  }
  std::string text;
  for (const Line& line : lines) {
    for (size_t i = 0; i < line.size(); ++i) {
      text += "  " + line[i] + std::string(widths[i] - length(line[i]), ' ');
    }
    text.erase(text.find_last_not_of(' ') + 1) += '\n';
  }
  return text;
}

std::string bar(double share) {
  const auto length =
      static_cast<size_t>(std::isnan(share) ? 0 : std::lround(std::abs(share) * kBarWidth));
  const size_t left = share < 0 ? length : 0;
  std::string text(kBarWidth - left, ' ');
  for (size_t i = 0; i <= length; ++i) text += i == left ? "|" : "█";
  return text;
}

class Explainer {
 public:
  Explainer(const Model& model, const Shap& shap, const Rows& row, const Request& request)
      : model_(model), shap_(shap), row_(row) {
    request_.offsets = request.offsets;
    request_.rows.unknown = request.rows.unknown;
    request_.cancelled = request.cancelled;
    margins_ = ask(Output::kMargin);
  }

  size_t margin(std::optional<size_t> chosen) const {
    if (chosen >= margins_.size()) {
      fail(ErrorKind::kInvalidArgument, "there is no margin {}: the model's are 0 to {}", *chosen,
           margins_.size() - 1);
    }
    return chosen.value_or(std::ranges::max_element(margins_) - margins_.begin());
  }

  std::string answer() {
    std::string text;
    const std::vector<Target>& targets = model_.schema().head.targets;
    if (!targets.empty()) {
      const std::vector<double> positions = ask(Output::kLabel);
      for (size_t i = 0; i < targets.size(); ++i) {
        text += (i == 0 ? "Label:  " : ", ") +
                printable(targets[i].labels.at(static_cast<size_t>(positions[i])));
      }
      text += '\n';
    }
    return text + "Score:  " + listed(ask(Output::kScore)) + "\nMargin: " + listed(margins_) + "\n";
  }

  std::string contributions(const RowStory& story, size_t margin, size_t top) {
    std::vector<double> all;
    try {
      all = ask(Output::kShap);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kUnsupported) throw;
      return fmt::format("No contributions: {}\n", printable(error.what()));
    }
    const size_t columns = story.cells().size();
    const double* values = &all[margin * (columns + 1)];
    std::vector<size_t> order(columns);
    std::iota(order.begin(), order.end(), 0);
    std::erase_if(order, [&](size_t column) { return !(std::abs(values[column]) > 0); });
    std::ranges::stable_sort(order, {}, [&](size_t column) { return -std::abs(values[column]); });

    std::vector<Line> lines;
    double rest = 0;
    for (const size_t column : order) {
      if (lines.size() == top) {
        rest += values[column];
        continue;
      }
      const RowStory::Cell& cell = story.cells()[column];
      lines.push_back({cell.name, cell.given.empty() ? cell.flag : cell.given,
                       fmt::format("{:+.4g}", values[column]),
                       bar(values[column] / std::abs(values[order[0]]))});
    }
    if (order.size() > top) {
      lines.push_back(
          {fmt::format("{} more", order.size() - top), "", fmt::format("{:+.4g}", rest)});
    }
    const std::string which =
        margins_.size() > 1 ? fmt::format(" {}", name_of(margin, margins_.size())) : "";
    return fmt::format("Contributions to margin{}, from a bias of {:.6g} to {:.6g}:\n{}", which,
                       values[columns], margins_[margin], aligned(lines));
  }

 private:
  std::vector<double> ask(Output output) {
    std::vector<double> answers(model_.width(output));
    request_.output = output;
    request_.answers = answers.data();
    shap_.predict(row_, request_);
    return answers;
  }

  std::string name_of(size_t index, size_t width) const {
    const std::vector<Target>& targets = model_.schema().head.targets;
    if (targets.size() != 1 || targets[0].labels.size() != width) return std::to_string(index);
    return fmt::format("{} ({})", index, printable(targets[0].labels[index]));
  }

  std::string listed(const std::vector<double>& values) const {
    std::string text;
    for (size_t i = 0; i < values.size(); ++i) {
      if (values.size() > 1) text += (i > 0 ? ", " : "") + name_of(i, values.size()) + ": ";
      text += fmt::format("{:.6g}", values[i]);
    }
    return text;
  }

  const Model& model_;
  const Shap& shap_;
  const Rows& row_;
  Request request_;
  std::vector<double> margins_;
};

std::string tell_paths(const Model& model, const RowStory& story, std::span<const size_t> trees) {
  const WoodFile& file = model.store().file;
  std::string text;
  model.run_query("explain", 0, [&] {
    const size_t bytes = 2 * memory_to_read_trees(file, Notes::kRead);
    const Reservation memory =
        model.context().budget.reserve_working(bytes, bytes, "a tree's path");
    for (const size_t number : trees) {
      text += fmt::format("\nTree {}:\n", number);
      read_tree(file, number, [&](const Tree& tree) {
        for (const std::string& line : story.path(tree)) text += "  " + line + "\n";
      });
    }
  });
  return text;
}

}  // namespace

std::string explain(const Model& model, const Shap& shap, const Rows& row, const Request& request,
                    const ExplainOptions& options) {
  if (row.count != 1) {
    fail(ErrorKind::kInvalidArgument, "an explanation is of one row, not of {}", row.count);
  }
  const size_t trees = model.store().file.totals().trees;
  for (const size_t tree : options.trees) {
    if (tree < trees) continue;
    fail(ErrorKind::kInvalidArgument, "there is no tree {}: the model has {}, from 0", tree, trees);
  }
  Explainer explainer(model, shap, row, request);
  const size_t margin = explainer.margin(options.margin);
  // The story's own feature program, its words, and the SHAP values.
  const Reservation memory = model.context().budget.reserve(
      model.features().memory_size() + 512 * model.schema().columns.size() +
          8 * model.width(Output::kShap),
      "an explanation");
  const RowStory story(model.schema(), row, {request.rows.unknown, {}});

  std::vector<Line> cells = {{"column", "given", "decoded"}};
  for (const RowStory::Cell& cell : story.cells()) {
    cells.push_back({cell.name, cell.given, cell.decoded, cell.flag});
  }
  std::string text = explainer.answer() + "\n";
  text += explainer.contributions(story, margin, options.top) + "\nColumns:\n" + aligned(cells);
  return options.trees.empty() ? text : text + tell_paths(model, story, options.trees);
}

}  // namespace deepwood
