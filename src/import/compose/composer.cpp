#include "src/import/compose/composer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "io/base/error.h"
#include "layout/model/join.h"
#include "src/import/compose/joint_head.h"

namespace deepwood {
namespace {

constexpr uint32_t kNoFeature = UINT32_MAX;

template <class T>
size_t size_in_bytes(const std::vector<T>& items) {
  return items.size() * sizeof(T);
}

// A column that the pipeline drops may hold anything, and so is not said to hold numbers.
void accept_dropped_columns(std::vector<Column>& columns, std::span<const Member> members) {
  std::vector<bool> is_given(columns.size());
  for (const Member& member : members) {
    for (const PipelineValue feature : member.features) is_given[feature.column] = true;
  }
  for (size_t c = 0; c < columns.size(); ++c) {
    if (!is_given[c] && columns[c].coding == Coding::kNumber) columns[c].coding = Coding::kNames;
  }
}

}  // namespace

Composer::Composer(ModelSink& builder, Precision keys, Pipeline pipeline,
                   std::vector<Member> members)
    : builder_(builder),
      keys_(keys),
      pipeline_(std::move(pipeline)),
      members_(std::move(members)),
      kept_(pipeline_.transforms().size(), kNoTransform) {
  validate(pipeline_.transforms(), pipeline_.typings(), pipeline_.columns().size());
  if (members_.empty()) fail(ErrorKind::kBadModel, "the model has no members");
  builder_.begin_model(keys);
}

void Composer::expect(Schema own) {
  if (own_ || ended_.size() == members_.size()) {
    fail(ErrorKind::kInvalidArgument, "the model has {} members, and no more", members_.size());
  }
  if (own.columns.size() != member().features.size()) {
    fail(ErrorKind::kBadModel, "member {} takes {} features, but is given {}", ended_.size(),
         own.columns.size(), member().features.size());
  }
  if (own.keys == Precision::kFloat64 && keys_ == Precision::kFloat32) {
    fail(ErrorKind::kBadModel, "member {} compares doubles, in a model of floats", ended_.size());
  }
  own_ = std::move(own);
  list_hot_features();
}

void Composer::begin_model(Precision keys) {
  if (!own_ || own_->keys != keys) fail(ErrorKind::kInvalidArgument, "the member is unexpected");
}

std::vector<Transform> Composer::rules_for(uint32_t feature, SlotKind kind) {
  if (!own_ || feature >= own_->columns.size()) {
    fail(ErrorKind::kBadModel, "feature {} is out of range", feature);
  }
  return rules_as_transforms(member(), *own_, feature, kind, pipeline_);
}

// Members that treat a column alike then share its slot.
uint32_t Composer::intern(Transform transform, uint32_t after) {
  transform.after = after;
  // As bits, so that NaN equals itself and the two zeros differ.
  std::vector<uint64_t> identity = {static_cast<uint64_t>(transform.op), after, transform.typing,
                                    transform.rounds_arguments ? 1U : 0U,
                                    static_cast<uint64_t>(transform.when)};
  for (const double argument : transform.arguments)
    identity.push_back(std::bit_cast<uint64_t>(argument));
  const auto [entry, is_new] =
      interned_.try_emplace(std::move(identity), result_.transforms.size());
  if (is_new) result_.transforms.push_back(std::move(transform));
  return entry->second;
}

uint32_t Composer::keep(uint32_t pipeline_transform) {
  uint32_t last = kNoTransform;
  for (const uint32_t t : chain_to(pipeline_.transforms(), pipeline_transform)) {
    if (kept_[t] == kNoTransform) kept_[t] = intern(pipeline_.transforms()[t], last);
    last = kept_[t];
  }
  return last;
}

PipelineValue Composer::keep_feature(uint32_t feature, SlotKind kind) {
  std::vector<Transform> rules = rules_for(feature, kind);
  PipelineValue value = member().features[feature];
  value.transform = keep(value.transform);
  for (Transform& rule : rules) value.transform = intern(std::move(rule), value.transform);
  return value;
}

// Where two features are one output of an encoder, only the first is tested through its code.
void Composer::list_hot_features() {
  const std::vector<PipelineValue>& features = member().features;
  for (uint32_t feature = 0; feature < features.size(); ++feature) {
    const auto found = OneHot::locate(pipeline_, features[feature]);
    if (!found) continue;
    const auto [codes, hot_code] = *found;
    const auto [entry, is_new] = encoders_.try_emplace(codes);
    std::vector<uint32_t>& by_code = entry->second.features;
    if (is_new) by_code.resize(OneHot::count_codes(pipeline_, codes), kNoFeature);
    if (hot_code < by_code.size() && by_code[hot_code] == kNoFeature) by_code[hot_code] = feature;
  }
}

uint32_t Composer::slot(const Slot& slot) {
  if (!own_) fail(ErrorKind::kInvalidArgument, "a slot was asked for outside a member");
  Wanted wanted{slot};
  if (own_->keys == Precision::kFloat32) wanted.slot.rounding = Precision::kFloat32;
  if (slot.kind == SlotKind::kNumber || slot.kind == SlotKind::kNumberOrZero) {
    const std::vector<Transform> rules = rules_for(slot.source, slot.kind);
    const PipelineValue value = member().features[slot.source];
    if (const auto found = OneHot::locate(pipeline_, value)) {
      const std::vector<uint32_t>& by_code = encoders_.at(found->codes).features;
      if (found->hot_code < by_code.size() && by_code[found->hot_code] == slot.source) {
        wanted.one_hot.emplace(pipeline_, value, rules, wanted.slot);
      }
    }
  }
  wanted_.push_back(std::move(wanted));
  return wanted_.size() - 1;
}

uint32_t Composer::own_slot(Wanted& wanted) {
  if (!wanted.own) {
    Slot slot = wanted.slot;
    if (slot.kind == SlotKind::kCounter) {
      slot.source += result_.counters.size();
    } else {
      const PipelineValue value = keep_feature(slot.source, slot.kind);
      slot.source = value.column;
      slot.transform = value.transform;
    }
    wanted.own = builder_.slot(slot);
  }
  return *wanted.own;
}

void Composer::place_split(SourceNode& split) {
  if (split.slot >= wanted_.size()) fail(ErrorKind::kBadModel, "a split's feature is out of range");
  Wanted& wanted = wanted_[split.slot];
  const std::optional<bool> hot_goes_left =
      wanted.one_hot ? wanted.one_hot->hot_goes_left(split) : std::nullopt;
  if (!hot_goes_left) {
    split.slot = own_slot(wanted);
    return;
  }

  const auto [codes, hot_code] = wanted.one_hot->place();
  Encoder& encoder = encoders_.at(codes);
  if (!encoder.slot) {
    const std::vector<uint32_t>& by_code = encoder.features;
    encoder.slot = builder_.slot({.source = codes.column,
                                  .feature = std::ranges::min(by_code),
                                  .kind = SlotKind::kCategory,
                                  .members = {},
                                  .transform = keep(codes.transform),
                                  .hot_features = by_code});
  }
  split.slot = *encoder.slot;
  split.test = *hot_goes_left ? Test::kInSet : Test::kNotInSet;
  split.missing_left = !*hot_goes_left;
  split.begin = tree_.categories.size();
  split.count = 1;
  tree_.categories.push_back(hot_code);
}

// Until `finish`, the builder takes positions in `raw_values_` for columns.
void Composer::place_linear_leaves() {
  for (const SourceNode& leaf : tree_.nodes) {
    if (leaf.left >= 0 || leaf.count == 0 ||
        size_t{leaf.begin} + leaf.count > tree_.columns.size()) {
      continue;
    }
    for (uint32_t& column : std::span(tree_.columns).subspan(leaf.begin + 1, leaf.count - 1)) {
      const auto [entry, is_new] = raw_by_feature_.try_emplace(column, raw_values_.size());
      if (is_new) raw_values_.push_back(keep_feature(column, SlotKind::kNumber));
      column = entry->second;
    }
  }
}

void Composer::add_tree(const SourceTree& source) {
  if (!own_) fail(ErrorKind::kInvalidArgument, "a tree was added outside a member");
  budget().grow(memory_,
                size_in_bytes(source.nodes) + size_in_bytes(source.values) +
                    size_in_bytes(source.columns) +
                    2 * (source.categories.size() + source.nodes.size()) * sizeof(uint32_t),
                "the tree being packed");
  tree_ = source;
  tree_.forest += result_.forests.size();
  // A split that the root does not reach may hold anything.
  std::vector<bool> seen(tree_.nodes.size());
  for (std::vector<int32_t> stack = {0}; !stack.empty();) {
    const int32_t at = stack.back();
    stack.pop_back();
    if (at < 0 || at >= std::ssize(seen) || seen[at] || tree_.nodes[at].left < 0) continue;
    seen[at] = true;
    place_split(tree_.nodes[at]);
    stack.insert(stack.end(), {tree_.nodes[at].right, tree_.nodes[at].left});
  }
  if (tree_.leaf_kind == LeafKind::kLinear) place_linear_leaves();
  builder_.add_tree(tree_);
}

void Composer::revise(const Revision& /*change*/) {
  fail(ErrorKind::kUnsupported, "a member cannot have a pipeline of its own");
}

void Composer::end_model(Schema schema) {
  if (!own_) fail(ErrorKind::kInvalidArgument, "no member was begun");
  for (Counter& counter : schema.counters) {
    for (CounterPart& part : counter.parts) {
      const PipelineValue value = keep_feature(part.column, SlotKind::kNumber);
      part.column = value.column;
      part.transform = value.transform;
    }
    result_.counters.push_back(std::move(counter));
  }
  schema.counters.clear();
  result_.forests.insert(result_.forests.end(), schema.forests.begin(), schema.forests.end());
  ended_.push_back(std::move(schema));
  own_.reset();
  wanted_.clear();
  encoders_.clear();
  raw_by_feature_.clear();
}

// Members that read the columns as they are, and all alike, need no transforms.
bool Composer::adopt_members_rules(Schema& whole) {
  InputRules rules = ended_[0].input;
  if (!pipeline_.transforms().empty() ||
      !(std::isnan(rules.missing_marker) || std::isnan(whole.input.missing_marker))) {
    return false;
  }
  std::vector<std::optional<Column>> own(whole.columns.size());
  for (size_t m = 0; m < members_.size(); ++m) {
    if (!same_rules(ended_[m].input, rules) || members_[m].sparse != When::kSparse) return false;
    for (size_t feature = 0; feature < ended_[m].columns.size(); ++feature) {
      const uint32_t column = members_[m].features[feature].column;
      Column wanted = ended_[m].columns[feature];
      wanted.name = whole.columns[column].name;
      if (own[column] && *own[column] != wanted) return false;
      own[column] = std::move(wanted);
    }
  }
  for (size_t column = 0; column < own.size(); ++column) {
    if (!own[column]) continue;
    const Unknown chosen = whole.columns[column].unknown;
    whole.columns[column] = std::move(*own[column]);
    if (chosen != Unknown::kOther) whole.columns[column].unknown = chosen;
  }
  if (std::isnan(rules.missing_marker)) rules.missing_marker = whole.input.missing_marker;
  whole.input = rules;
  for (Counter& counter : whole.counters) {
    for (CounterPart& part : counter.parts) part.transform = kNoTransform;
  }
  return true;
}

Schema Composer::finish(Schema whole) {
  if (ended_.size() != members_.size()) {
    fail(ErrorKind::kInvalidArgument, "the model has {} members, but {} were added",
         members_.size(), ended_.size());
  }
  whole.columns = std::move(pipeline_.columns());
  whole.counters = std::move(result_.counters);
  whole.forests = std::move(result_.forests);
  whole.head = joint_head(members_, ended_, std::move(whole.head));
  whole.offset = ended_[0].offset;
  for (const Schema& own : ended_) {
    if (own.offset != whole.offset) whole.offset = OffsetRule::kAdds;
    whole.input.names_were_rewritten |= own.input.names_were_rewritten;
  }
  const bool is_plain = adopt_members_rules(whole);
  if (!is_plain) {
    whole.transforms = std::move(result_.transforms);
    whole.typings = pipeline_.typings();
    for (size_t m = 0; m < members_.size(); ++m) {
      if (ended_[m].input.absent == Absent::kRefused && members_[m].sparse) {
        whole.input.absent = Absent::kRefused;
      }
    }
  }
  accept_dropped_columns(whole.columns, members_);
  builder_.revise([&](std::span<Slot> slots, std::span<uint32_t> raw_columns) {
    for (Slot& slot : is_plain ? slots : std::span<Slot>()) slot.transform = kNoTransform;
    for (uint32_t& column : raw_columns) {
      if (!is_plain) whole.raw_transforms.push_back(raw_values_[column].transform);
      column = raw_values_[column].column;
    }
  });
  return whole;
}

}  // namespace deepwood
