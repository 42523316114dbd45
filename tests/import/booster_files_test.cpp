// Files that no current XGBoost or LightGBM writes: old layouts, and malformed models.
#include <gtest/gtest.h>

#include <algorithm>
#include <clocale>
#include <cmath>
#include <locale>

#include "index/key.h"
#include "layout/model/reference.h"
#include "src/import/import.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {
namespace {

using namespace std::string_literals;
using Edits = std::vector<std::pair<std::string, std::string>>;
using Sums = std::vector<double>;

// Replaces the first of each text.
std::string edit(std::string text, const Edits& edits) {
  for (const auto& [from, to] : edits) text.replace(text.find(from), from.size(), to);
  return text;
}

// Tree i gives 10^i if feature 0 is below 0.5 or missing, and else twice that.
std::string xgboost_model(int trees = 2, const Edits& edits = {}) {
  std::string list;
  std::string outputs;
  for (int i = 0; i < trees; ++i) {
    const char* comma = i == 0 ? "" : ",";
    list += fmt::format(
        R"({0}{{"default_left":[true,false,false],"id":{1},"left_children":[1,-1,-1],)"
        R"("right_children":[2,-1,-1],"split_conditions":[5E-1,1E{2},2E{2}],)"
        R"("split_indices":[0,0,0],"tree_param":{{"num_nodes":"3","size_leaf_vector":"0"}}}})",
        comma, i, i % 7);
    outputs += comma + "0"s;
  }
  return edit(R"({"learner":{"attributes":{},"gradient_booster":{"model":{"gbtree_model_param":)"
              R"({"num_trees":")" +
                  std::to_string(trees) + R"("},"tree_info":[)" + outputs + R"(],"trees":[)" +
                  list +
                  R"(]},"name":"gbtree"},"learner_model_param":{"base_score":"5E-1",)"
                  R"("num_class":"0","num_feature":"2"},"objective":{"name":"reg:linear"}},)"
                  R"("version":[1,0,0]})",
              edits);
}

std::string xgboost_model(const Edits& edits) { return xgboost_model(2, edits); }

// Makes the first tree's root list category 3.
std::string xgboost_categorical(const Edits& edits = {}) {
  return edit(
      xgboost_model(
          {{R"("id":0)", R"("categories":[3],"categories_nodes":[0],"categories_segments":[0],)"
                         R"("categories_sizes":[1],"split_type":[1,0,0],"id":0)"},
           {"[5E-1,", "[NaN,"}}),
      edits);
}

std::string lightgbm_model(const Edits& edits = {}) {
  return edit(
      "tree\nversion=v2\nnum_class=1\nnum_tree_per_iteration=1\nmax_feature_idx=1\n"
      "objective=regression\nfeature_names=a b\nfeature_infos=[0:1] 0:1:33\n\n"
      "Tree=0\nnum_leaves=3\nnum_cat=1\nsplit_feature=0 1\nthreshold=0.5 0\ndecision_type=2 1\n"
      "left_child=-1 -2\nright_child=1 -3\nleaf_value=1 2 3\nleaf_count=5 6 7\n"
      "cat_boundaries=0 2\ncat_threshold=0 2\n\n\nend of trees\n",
      edits);
}

void import_into(TreeSink& sink, const std::string& text, const ImportOptions& options = {},
                 size_t memory = size_t{64} << 20) {
  const Folder folder;
  Budget budget(memory);
  Builder builder(sink, budget);
  import_file(folder.write("model", text), options, builder);
  builder.finish();
}

PlainModel imported(const std::string& text, const ImportOptions& options = {}) {
  PlainModel model;
  import_into(model, text, options);
  return model;
}

Sums sums(const PlainModel& model, const std::vector<double>& row) {
  KeyedRow keyed;
  for (const Slot& slot : model.schema.slots) {
    const double value = row[slot.source];
    const bool single = model.schema.keys == Precision::kFloat32;
    const int64_t key = single ? to_key(static_cast<float>(value)) : to_key(value);
    keyed.keys.push_back(slot.is_categorical() ? static_cast<int64_t>(value) : key);
  }
  return model.sums(keyed);
}

std::string property(const PlainModel& model, std::string_view key) {
  const auto found = std::ranges::find(model.schema.properties, key, &Property::key);
  return found == model.schema.properties.end() ? "" : found->value;
}

TEST(XgboostLayouts, TheFirstJson) {
  const PlainModel model = imported(xgboost_model());
  EXPECT_EQ(sums(model, {0.25, 0}), Sums{11.5});
  EXPECT_EQ(sums(model, {0.5, 0}), Sums{22.5});
  EXPECT_TRUE(model.trees[0].nodes[0].missing_left());
  EXPECT_EQ(property(model, "source"), "xgboost 1.0.0");
  EXPECT_EQ(property(model, "objective"), "reg:linear");
  EXPECT_EQ(property(model, "iterations"), "");
}

TEST(XgboostLayouts, DartInEachPlace) {
  const std::string end = R"(]},"name":"gbtree"})";
  for (const Edits& layout : {
           Edits{{R"({"model")", R"({"gbtree":{"model")"},
                 {end, end + R"(,"name":"dart","weight_drop":[2,3]})"}},
           Edits{{end, R"(]},"name":"gbtree","weight_drop":[2,3]})"}},
           Edits{{end, R"(],"weight_drop":[2,3]},"name":"gbtree"})"}},
       }) {
    EXPECT_EQ(sums(imported(xgboost_model(layout)), {0, 0}), Sums{32.5});
    EXPECT_EQ(sums(imported(edit(xgboost_model(layout), {{"[2,3]", "[2]"}})), {0, 0}), Sums{12.5});
  }
}

TEST(XgboostLayouts, IterationsWithoutTheirBounds) {
  const ImportOptions first{.iterations = 1};
  const Edits two_classes = {{"[0,0,0,0,0,0,0,0]", "[0,0,1,1,0,0,1,1]"},
                             {R"("num_class":"0")", R"("num_class":"2")"}};
  const PlainModel model = imported(xgboost_model(8, two_classes), first);
  EXPECT_EQ(sums(model, {0, 0}), (Sums{11.5, 1100.5}));
  EXPECT_EQ(property(model, "iterations"), "1");

  const Edits stated = {{R"({"num_trees")", R"({"num_parallel_tree":"3","num_trees")"}};
  EXPECT_EQ(sums(imported(xgboost_model(6, stated), first), {0, 0}), Sums{111.5});
  const Edits implied = {{"{}", R"({"best_iteration":"1","best_ntree_limit":"4"})"}};
  EXPECT_EQ(sums(imported(xgboost_model(6, implied)), {0, 0}), Sums{1111.5});

  EXPECT_TRUE(fails(ErrorKind::kInvalidArgument, "3 iterations were asked for, but the model has 2",
                    [] { imported(xgboost_model(), {.iterations = 3}); }));
}

TEST(XgboostLayouts, VectorLeavesByNode) {
  const Edits vector = {{R"("id":0)", R"("base_weights":[9,9,1,2,3,4],"id":0)"},
                        {R"("size_leaf_vector":"0")", R"("size_leaf_vector":"2")"},
                        {R"("num_class":"0")", R"("num_class":"0","num_target":"2")"}};
  EXPECT_EQ(sums(imported(xgboost_model(1, vector)), {1, 0}), (Sums{3.5, 4.5}));
}

TEST(XgboostLayouts, RawLogitsOnceTookTheirBaseAsAProbability) {
  const auto base = [](const char* version) {
    const Edits edits = {{"reg:linear", "binary:logitraw"}, {"[1,0,0]", version}};
    return imported(xgboost_model(edits)).schema.forests[0].base;
  };
  EXPECT_EQ(base("[1,3,0]"), Sums{0});
  EXPECT_EQ(base("[1,3,1]"), Sums{0.5});
}

TEST(XgboostLayouts, BareNanAndInfinity) {
  EXPECT_EQ(sums(imported(xgboost_categorical()), {3, 0}), Sums{22.5});
  EXPECT_EQ(sums(imported(xgboost_categorical()), {2, 0}), Sums{21.5});
  EXPECT_EQ(sums(imported(xgboost_model({{"[5E-1,", "[Infinity,"}})), {9, 0}), Sums{21.5});
  EXPECT_EQ(sums(imported(xgboost_model({{"[5E-1,", "[-Infinity,"}})), {0, 0}), Sums{12.5});
}

TEST(XgboostLayouts, ThresholdsRoundOnce) {
  // Just above halfway from 1 to the next float; as a double it is halfway, and rounds to 1.
  const PlainModel model = imported(xgboost_model(1, {{"[5E-1,", "[1.00000005960464477539063,"}}));
  EXPECT_EQ(sums(model, {1, 0}), Sums{1.5});
}

TEST(XgboostLayouts, GarbledCategoryNamesAreDropped) {
  // As written for the names "a", "é1", "2" and "3".
  const Edits names = {
      {R"("tree_info")", R"("cats":{"enc":[{"offsets":[0,1,3,4,5],"values":[97,-61,-87,49,50]},)"
                         R"({"offsets":[],"values":[]}]},"tree_info")"},
      {"[1,0,0]", "[3,2,0]"}};
  std::string notice;
  const PlainModel model = imported(xgboost_model(names),
                                    {.on_notice = [&](const std::string& text) { notice = text; }});
  EXPECT_EQ(model.schema.columns[0].names, std::vector<std::string>{"a"});
  EXPECT_NE(notice.find("the last 3 of 4"), std::string::npos) << notice;
}

TEST(LightgbmLayouts, TheOldestHasNoEndOfTrees) {
  const PlainModel model = imported(lightgbm_model({{"end of trees", "feature importances:"}}));
  EXPECT_EQ(sums(model, {0.5, 0}), Sums{1});
  EXPECT_EQ(sums(model, {1, 33}), Sums{2});
  EXPECT_EQ(sums(model, {1, 1}), Sums{3});
  EXPECT_EQ(model.trees[0].covers[0], 5);
}

TEST(BoosterFiles, NumbersIgnoreTheLocale) {
  struct Comma : std::numpunct<char> {
    char do_decimal_point() const override { return ','; }
  };
  EXPECT_EQ(in_child([] {
              std::locale::global(std::locale(std::locale::classic(), new Comma));
              std::setlocale(LC_NUMERIC, "de_DE.UTF-8");  // for C's functions, where installed
              EXPECT_EQ(sums(imported(lightgbm_model()), {0.25, 0}), Sums{1});
              EXPECT_EQ(sums(imported(xgboost_model({{"1E0", "1.25"}})), {0, 0}), Sums{11.75});
            }),
            0);
}

TEST(BoosterFiles, AFileLargerThanTheBudgetStreams) {
  struct Counter : TreeSink {
    size_t trees = 0;
    void begin(Precision /*keys*/) override {}
    void add(const Tree& /*tree*/) override { ++trees; }
    void finish(const Schema& /*schema*/) override {}
  } counter;
  const std::string text = xgboost_model(10000);
  std::vector<double> progress;
  const ImportOptions options{.on_progress = [&](double share) { progress.push_back(share); }};
  import_into(counter, text, options, text.size() / 2);
  EXPECT_EQ(counter.trees, 10000);
  EXPECT_TRUE(std::ranges::is_sorted(progress));
  EXPECT_EQ(progress.back(), 1);
}

TEST(BoosterFiles, WhatCannotFitIsChargedBeforeItIsAllocated) {
  const std::string long_text(size_t{4} << 20, 'x');
  for (const std::string& text : {
           xgboost_model({{R"("num_feature":"2")", R"("num_feature":"16000000")"}}),
           xgboost_model({{"reg:linear", long_text}}),
           lightgbm_model({{"regression", long_text}}),
       }) {
    PlainModel model;
    EXPECT_TRUE(fails(ErrorKind::kBudget, "", [&] { import_into(model, text, {}, 1 << 20); }));
  }
}

TEST(BoosterFiles, EveryTruncationIsRefused) {
  const std::string lightgbm = lightgbm_model({{"end of trees\n", "end of trees"}});
  for (const std::string& text : {xgboost_categorical(), lightgbm}) {
    for (size_t size = 5; size < text.size(); ++size) {
      EXPECT_TRUE(fails(ErrorKind::kBadModel, "cut short", [&] { imported(text.substr(0, size)); }))
          << size;
    }
  }
}

struct Refusal {
  std::string name;
  std::string text;
  std::string message;
};

void expect_refusals(ErrorKind kind, const std::vector<Refusal>& refusals) {
  for (const Refusal& refusal : refusals) {
    const auto read = [&] { imported(refusal.text); };
    EXPECT_TRUE(fails(kind, refusal.message, read)) << refusal.name;
    EXPECT_TRUE(fails(kind, "/model: ", read)) << refusal.name;
  }
}

TEST(Malformed, Xgboost) {
  const auto with = [](const std::string& from, const std::string& to) {
    return xgboost_model({{from, to}});
  };
  const auto adding = [&](const std::string& member) {
    return with(R"("tree_info")", member + R"(,"tree_info")");
  };
  expect_refusals(
      ErrorKind::kBadModel,
      {
          {"cycle", with("[1,-1,-1]", "[0,-1,-1]"), "tree 0, node 0: its child 0 is reached twice"},
          {"shared child", with("[2,-1,-1]", "[1,-1,-1]"), "reached twice"},
          {"child past the end", with("[2,-1,-1]", "[3,-1,-1]"), "child 3 is out of range"},
          {"negative child", with("[1,-1,-1]", "[-2,-1,-1]"), "node 0 has the child -2"},
          {"fractional child", with("[1,-1,-1]", "[1.5,-1,-1]"), "1.5 where a whole number"},
          {"feature", with("[0,0,0]", "[2,0,0]"), "tree 0: feature 2 is used"},
          {"deleted root", with("[0,0,0]", "[2147483647,0,0]"), "feature is out of range"},
          {"threshold", with("[5E-1,", "[NaN,"), "threshold is not a number"},
          {"output", with("[0,0]", "[0,1]"), "feeds output 1"},
          {"node count", with(R"("3")", R"("4000000000")"), "3 values where 4000000000 belong"},
          {"tree count", with(R"("2")", R"("4000000000")"), "num_trees is 4000000000"},
          {"feature count", with(R"(ture":"2)", R"(ture":"4000000000)"), "the limit is 16777216"},
          {"class count", with(R"(class":"0)", R"(class":"70000)"), "the limit is 65535"},
          {"lost tree", xgboost_model(1, {{R"("1")", R"("2")"}, {"[0]", "[0,0]"}}), "are 1 trees"},
          {"tree order", with(R"("id":0)", R"("id":1)"), "out of order"},
          {"iterations", adding(R"("iteration_indptr":[0,9])"), "does not fit"},
          {"absent key", with("split_indices", "other"), R"(there is no "split_indices")"},
          {"wrong type", with("[0,0,0]", R"("text")"), "holds text where an array belongs"},
          {"base count", with(R"("5E-1")", R"("[1,2]")"), "2 values for 1 outputs"},
          {"base", xgboost_model({{R"("5E-1")", R"("-1")"}, {"linear", "gamma"}}), "base_score"},
          {"name count", with("{}", R"({},"feature_names":["a"])"), "1 entries for 2 features"},
          {"name offsets", adding(R"("cats":{"enc":[{"offsets":[0,2],"values":[97]},{}]})"),
           "offsets of the category names"},
          {"vector leaf",
           xgboost_model({{R"(vector":"0")", R"(vector":"2")"},
                          {R"("id":0)", R"("leaf_weights":[1,2],"id":0)"}}),
           "no values for node 1"},
          {"set's node", xgboost_categorical({{"nodes\":[0]", "nodes\":[7]"}}), "names node 7"},
          {"no set", xgboost_categorical({{"nodes\":[0]", "nodes\":[1]"}}), "is not in"},
          {"set's size", xgboost_categorical({{"sizes\":[1]", "sizes\":[9]"}}), "out of range"},
          {"category", xgboost_categorical({{"[3]", "[-3]"}}), "-3 where a whole number"},
          {"syntax", with("[0,0,0]", "[0,0,]"), "bad JSON at byte"},
          {"trailing text", xgboost_model() + "x", "bad JSON at byte"},
          {"nesting", with("{}", std::string(100000, '[')), "nested more than 512"},
          {"binary nesting", "{i\1a" + std::string(100000, '['), "nested more than 512"},
          {"binary count", "{i\1a[$d#L\x7f\0\0\0\0\0\0\0"s, "cut short"},
          {"binary length", "{L\x7f\0\0\0\0\0\0\0a"s, "cut short"},
          {"endless nulls", "{i\1a[$Z#L\x7f\0\0\0\0\0\0\0"s, "bad UBJSON"},
          {"gzip", "\x1f\x8b\x08\0\0\0\0\0\0\3\xff\xff"s, "gzip data is damaged"},
          {"empty", "", "the file is empty"},
      });
}

TEST(Malformed, Lightgbm) {
  const auto with = [](const std::string& from, const std::string& to) {
    return lightgbm_model({{from, to}});
  };
  const auto linear = [&](const std::string& lines) {
    return with("num_cat=1", "is_linear=1\nleaf_const=1 2 3\n" + lines);
  };
  expect_refusals(
      ErrorKind::kBadModel,
      {
          {"cycle", with("child=1 -3", "child=1 0"), "reached twice"},
          {"split past the end", with("child=1 -3", "child=2 -3"), "child 2, which is out of"},
          {"leaf past the end", with("child=1 -3", "child=1 -4"), "child -4, which is out of"},
          {"feature", with("feature=0 1", "feature=0 2"), "tree 0: feature 2 is used"},
          {"no leaves", with("leaves=3", "leaves=0"), "num_leaves is 0"},
          {"leaf count", with("leaves=3", "leaves=100000000"), "3 values where 100000000 belong"},
          {"short list", with("threshold=0.5 0", "threshold=0.5"), "threshold has 1 values"},
          {"number", with("value=1 2", "value=1,5 2"), R"(leaf_value: "1,5" is not a number)"},
          {"trees run together", with("num_cat=1", "num_leaves=3"), "given twice"},
          {"stray line", with("end of trees", "left_child=1\nend of trees"), "belongs to no tree"},
          {"set", with("threshold=0.5 0", "threshold=0.5 1"), "category set 1"},
          {"set's bounds", with("boundaries=0 2", "boundaries=0 3"), "cat_boundaries"},
          {"feature count", with("idx=1", "idx=4000000000"), "means 4000000001 features"},
          {"output count", with("iteration=1", "iteration=70000"), "from 1 to 65535"},
          {"part of an iteration", with("iteration=1", "iteration=2"), "whole iterations"},
          {"term count", linear("num_features=4000000000 0 0"), "leaf_features has 0 values"},
          {"term's feature", linear("num_features=1 0 0\nleaf_features=5\nleaf_coeff=1"),
           "feature 5 is used"},
          {"cut parameters", lightgbm_model() + "parameters:\n[boos", "cut short"},
          {"cut notes", lightgbm_model() + "feature importances:\na=", "cut short"},
          {"cut names", lightgbm_model() + "pandas_categorical:[[\"a", "pandas_categorical: bad"},
      });
}

TEST(Unsupported, IsNamedWithItsRemedy) {
  const std::string old_binary = std::string(136, '\0') + "\x0a\0\0\0\0\0\0\0reg:linear"s;
  expect_refusals(
      ErrorKind::kUnsupported,
      {
          {"old binary", old_binary, "old binary format; load it in"},
          {"old binary, marked", "binf" + old_binary, "old binary format; load it in"},
          {"snapshot", R"({"Config":{},"Model":{}})", "save_model"},
          {"catboost", "CBM1", "python -m deepwood pack"},
          {"packed", "\x89WOOD\r\n\x1a", "packed model already"},
          {"other JSON", R"({"a":["]\"",{"learner":1}],"b":2})", "this JSON is not a model"},
          {"rows", "a,b\n1,2\n", "not a model in a format"},
          {"objective", xgboost_model({{"reg:linear", "reg:new"}}), "\"reg:new\""},
          {"booster", xgboost_model({{R"("gbtree")", R"("gbnew")"}}), "\"gbnew\""},
          {"split", xgboost_categorical({{"type\":[1", "type\":[2"}}), "split type 2"},
          {"version", lightgbm_model({{"v2", "v5"}}), "\"v5\""},
          {"objective", lightgbm_model({{"regression", "new"}}), "\"new\""},
          {"objective's option", lightgbm_model({{"regression", "regression cube"}}), "\"cube\""},
          {"decision", lightgbm_model({{"type=2 1", "type=12 1"}}), "decision_type 12"},
      });
}

}  // namespace
}  // namespace deepwood::test
