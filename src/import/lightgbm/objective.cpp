#include "src/import/lightgbm/objective.h"

#include <algorithm>
#include <optional>

#include "io/base/error.h"
#include "src/import/importer.h"
#include "src/import/lightgbm/text.h"
#include "src/import/number.h"

namespace deepwood::lightgbm {
namespace {

struct Objective {
  std::string_view name;
  std::optional<Op> link = std::nullopt;
  bool classifies = false;
};

constexpr Objective kObjectives[] = {
    {"custom"},
    {"regression"},
    {"regression_l1"},
    {"huber"},
    {"fair"},
    {"quantile"},
    {"mape"},
    {"lambdarank"},
    {"rank_xendcg"},
    {"poisson", Op::kExp},
    {"gamma", Op::kExp},
    {"tweedie", Op::kExp},
    {"binary", Op::kSigmoid, true},
    {"multiclass", Op::kSoftmax, true},
    {"multiclassova", Op::kSigmoid, true},
    {"cross_entropy", Op::kSigmoid, true},
    {"cross_entropy_lambda", Op::kSoftplus},
    // What LightGBM 2 called the last two.
    {"xentropy", Op::kSigmoid, true},
    {"xentlambda", Op::kSoftplus},
};

}  // namespace

Head make_head(std::string_view objective, size_t outputs) {
  const std::string_view name = take_until(objective, ' ');
  const Objective* known = std::ranges::find(kObjectives, name, &Objective::name);
  if (known == std::end(kObjectives)) {
    fail(ErrorKind::kUnsupported, "the LightGBM objective \"{:.80}\" is not supported", name);
  }

  Head head;
  for_each_word(objective, ' ', [&](std::string_view value) {
    const std::string_view key = take_until(value, ':');
    if (key == "sigmoid" && known->link == Op::kSigmoid) {
      const auto slope = parse_number<double>(value, key);
      if (slope != 1) head.link.push_back({Op::kMultiply, {slope}});
    } else if (key == "sqrt") {
      if (!known->link) head.link.push_back({Op::kSignedSquare, {}});
    } else if (key != "num_class") {
      fail(ErrorKind::kUnsupported, "the option \"{:.80}\" of the objective {} is not supported",
           key, name);
    }
  });
  if (known->link) head.link.push_back({*known->link, {}});
  if (known->classifies) {
    head.targets.push_back(outputs == 1 ? numbered_classes(2, Rule::kAbove, 0.5)
                                        : numbered_classes(outputs));
  }
  return head;
}

}  // namespace deepwood::lightgbm
