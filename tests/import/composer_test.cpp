#include "src/import/compose/composer.h"

#include <gtest/gtest.h>

#include <functional>
#include <utility>

#include "io/base/error.h"
#include "layout/model/builder.h"
#include "layout/model/reference.h"

namespace deepwood {
namespace {

constexpr uint32_t kTowns = 100;

// Each member has a stump on each of its features, at 0.5.
PlainModel compose(const std::function<std::vector<PipelineValue>(Pipeline&)>& make_features,
                   const std::vector<InputRules>& rules) {
  Budget budget(size_t{64} << 20);
  PlainModel model;
  Builder builder(model, budget);
  Pipeline pipeline(std::vector<Column>(2), {}, budget);
  const std::vector<PipelineValue> features = make_features(pipeline);
  Composer composer(builder, Precision::kFloat32, std::move(pipeline),
                    std::vector<Member>(rules.size(), {features}));
  for (const InputRules& input : rules) {
    Schema own;
    own.columns.resize(features.size());
    own.input = input;
    own.forests = {{Precision::kFloat64, {0}}};
    composer.expect(own);
    composer.begin_model(Precision::kFloat32);
    for (uint32_t f = 0; f < features.size(); ++f) {
      SourceTree stump;
      stump.nodes.resize(3);
      const uint32_t slot = composer.slot({f, f, SlotKind::kNumber, Precision::kFloat32, {}});
      stump.nodes[0] = {.left = 1, .right = 2, .slot = slot, .missing_left = true, .value = 0.5};
      composer.add_tree(stump);
    }
    composer.end_model(own);
  }
  builder.end_model(composer.finish({}));
  builder.finish();
  return model;
}

std::vector<PipelineValue> one_hot_towns(Pipeline& pipeline) {
  std::vector<std::pair<double, double>> codes;
  for (uint32_t town = 0; town < kTowns; ++town) {
    codes.emplace_back(pipeline.code_of(1, std::to_string(town)), kTowns - 1 - town);
  }
  const PipelineValue hot = pipeline.add({1}, make_look_up(TransformOp::kLookUp, -1, codes));
  std::vector<PipelineValue> features = {{0}};
  for (uint32_t code = 0; code < kTowns; ++code) {
    features.push_back(pipeline.add(hot, {TransformOp::kEquals, {static_cast<double>(code)}}));
  }
  return features;
}

TEST(Composer, OneSlotServesAnEncoderInEveryMemberAndKnowsEachSplitsFeature) {
  const PlainModel model = compose(one_hot_towns, {{}, {}});
  ASSERT_EQ(model.schema.slots.size(), 2);
  ASSERT_EQ(model.trees.size(), 2 * (kTowns + 1));
  for (uint32_t feature = 1; feature <= kTowns; ++feature) {
    const Tree& tree = model.trees[kTowns + 1 + feature];
    const Slot& slot = model.schema.slots[tree.nodes[0].slot()];
    ASSERT_TRUE(tree.nodes[0].is_set());
    EXPECT_EQ(tree.role.forest, 1);
    EXPECT_EQ(slot.source, 1);
    EXPECT_EQ(slot.hot_features.at(tree.set(tree.nodes[0])[0]), feature);
  }
}

TEST(Composer, MembersNeedTransformsOnlyIfTheirRulesDiffer) {
  const auto second_column = [](Pipeline&) { return std::vector<PipelineValue>{{1}}; };
  const InputRules zero{.absent = Absent::kZero, .refuse_infinity = true};
  const Schema alike = compose(second_column, {zero, zero}).schema;
  EXPECT_TRUE(alike.transforms.empty());
  EXPECT_TRUE(alike.input.refuse_infinity);
  const Schema unlike = compose(second_column, {zero, {}}).schema;
  EXPECT_EQ(unlike.slots.size(), 2);
  EXPECT_FALSE(unlike.input.refuse_infinity);
}

TEST(Composer, SchemasThatAreUnsafeToRunAreRefused) {
  const auto link = [](const Step& step) { return [step](Schema& s) { s.head.link = {step}; }; };
  const std::vector<std::pair<const char*, std::function<void(Schema&)>>> faults = {
      {"a loop", [](Schema& s) { s.transforms[0].after = 0; }},
      {"no such typing", [](Schema& s) { s.transforms[0].typing = 9; }},
      {"no such column",
       [](Schema& s) {
         s.typings = {{{2}, {}}};
       }},
      {"a typing of itself",
       [](Schema& s) {
         s.typings = {{{}, {0}}};
       }},
      {"no such transform", [](Schema& s) { s.slots[0].transform = 9; }},
      {"too few arguments",
       [](Schema& s) {
         s.transforms[0] = {TransformOp::kClip, {1}};
       }},
      {"an empty table", [](Schema& s) { s.transforms[0] = {TransformOp::kSteps}; }},
      {"falling keys",
       [](Schema& s) {
         s.transforms[0] = {TransformOp::kLookUp, {0, 2, 1, 0, 0}};
       }},
      {"a long chain",
       [](Schema& s) {
         for (size_t i = 0; i < kMaxChain; ++i) {
           s.transforms.push_back(
               {TransformOp::kLog, {}, static_cast<uint32_t>(s.transforms.size() - 1)});
         }
       }},
      {"raw transforms", [](Schema& s) { s.raw_transforms = {0}; }},
      {"a copy from nowhere", link({Op::kCopy, {1}, 0, 1})},
      {"a copy without room", link({Op::kCopy, {0}, 1, 1})},
      {"level knots", link({Op::kInterpolate, {1, 1, 0, 0}})},
  };
  const Schema sound = compose(one_hot_towns, {{}}).schema;
  for (const auto& [name, spoil] : faults) {
    Schema schema = sound;
    spoil(schema);
    EXPECT_THROW(validate(schema), Error) << name;
  }
}

}  // namespace
}  // namespace deepwood
