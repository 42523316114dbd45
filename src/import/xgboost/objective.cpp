#include "src/import/xgboost/objective.h"

#include <algorithm>
#include <cmath>

#include "io/base/error.h"
#include "src/import/importer.h"

namespace deepwood::xgboost {
namespace {

constexpr Op kNoLink = Op::kCount;

enum class Labels : uint8_t { kNone, kYesOrNo, kClasses, kClassesByMargin };

struct Objective {
  std::string_view name;
  Op link = kNoLink;
  Labels labels = Labels::kNone;
};

constexpr Objective kObjectives[] = {
    {"reg:squarederror"},
    {"reg:linear"},
    {"reg:squaredlogerror"},
    {"reg:pseudohubererror"},
    {"reg:absoluteerror"},
    {"reg:quantileerror", Op::kSort},
    {"reg:expectileerror", Op::kExpectiles},
    {"reg:logistic", Op::kSigmoid},
    {"reg:gamma", Op::kExp},
    {"reg:tweedie", Op::kExp},
    {"count:poisson", Op::kExp},
    {"survival:cox", Op::kExp},
    {"survival:aft", Op::kExp},
    {"rank:pairwise"},
    {"rank:ndcg"},
    {"rank:map"},
    {"binary:logistic", Op::kSigmoid, Labels::kYesOrNo},
    {"binary:logitraw", kNoLink, Labels::kYesOrNo},
    {"binary:hinge", Op::kHinge, Labels::kYesOrNo},
    {"multi:softprob", Op::kSoftmax, Labels::kClasses},
    // Booster.predict gives its label and XGBClassifier.predict_proba its score.
    {"multi:softmax", Op::kSoftmax, Labels::kClassesByMargin},
};

constexpr float kEpsilon = 1e-6F;

// Margins are to match XGBoost's to the bit, so the type and the order of each step matter.
void undo_link(Op link, std::vector<float>& values) {
  if (link == Op::kSigmoid) {
    for (float& p : values) p = -std::log(1 / std::clamp(p, kEpsilon, 1 - kEpsilon) - 1);
  } else if (link == Op::kExp) {
    for (float& value : values) value = std::log(value);
  } else if (link == Op::kExpectiles) {
    for (size_t i = values.size() - 1; i > 0; --i) {
      const float gap = std::max(values[i] - values[i - 1] - kEpsilon, kEpsilon);
      values[i] = gap + std::log(-std::expm1(-gap));
    }
  }
}

}  // namespace

void apply_objective(std::string_view name, const Version& version, std::vector<float> base_score,
                     Schema& schema) {
  const Objective* objective = std::ranges::find(kObjectives, name, &Objective::name);
  if (objective == std::end(kObjectives)) {
    fail(ErrorKind::kUnsupported, "the XGBoost objective \"{:.80}\" is not supported", name);
  }
  Op link = objective->link;
  if (link == Op::kSort && version < Version{3, 4, 0}) link = kNoLink;

  undo_link(link, base_score);
  if (name == "binary:logitraw" && version <= Version{1, 3, 0}) undo_link(Op::kSigmoid, base_score);
  if (std::ranges::any_of(base_score, [](float margin) { return std::isnan(margin); })) {
    fail(ErrorKind::kBadModel, "base_score is not a value that {} can give", name);
  }
  schema.forests.push_back({Precision::kFloat32, {base_score.begin(), base_score.end()}});

  Head& head = schema.head;
  head.arithmetic = Precision::kFloat32;
  if (link != kNoLink) head.link.push_back({link, {}});
  if (objective->labels == Labels::kYesOrNo) {
    head.targets.assign(base_score.size(), numbered_classes(2, Rule::kAbove, 0.5));
  } else if (objective->labels != Labels::kNone) {
    head.targets.push_back(numbered_classes(base_score.size()));
  }
  head.labels_from_margins = objective->labels == Labels::kClassesByMargin;
}

}  // namespace deepwood::xgboost
