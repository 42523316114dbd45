// Names, categories and Arrow arrays.
#include <gmock/gmock.h>

#include <array>
#include <cmath>
#include <cstring>

#include "index/key.h"
#include "src/rows/arrow.h"
#include "src/rows/category_hash.h"
#include "src/rows/coder.h"
#include "src/rows/column_names.h"
#include "tests/rows/keyed_rows.h"

namespace deepwood {
namespace {

using ::testing::HasSubstr;
using Keys = std::vector<int64_t>;
using Texts = std::vector<std::string_view>;

Schema schema_named(const Texts& names) {
  std::vector<Column> columns;
  for (const std::string_view name : names) columns.push_back(named_column(std::string(name)));
  return schema_of(columns);
}

// The positions as digits, with '-' for an absent column; or else the error.
std::string match(const Schema& schema, const Texts& names) {
  try {
    std::string digits;
    for (const uint32_t position : match_columns(schema, names)) {
      digits += position == kAbsentColumn ? "-" : std::to_string(position);
    }
    return digits;
  } catch (const Error& error) {
    return error.what();
  }
}

TEST(ColumnNames, ExactComesBeforeCaseAndSpace) {
  EXPECT_EQ(match(schema_named({"age", "pay"}), {"id", "pay", "id", "age"}), "31");
  EXPECT_EQ(match(schema_named({"age", "pay"}), {" PAY ", "Age", "age"}), "20");
  EXPECT_EQ(match(schema_named({"x", "X"}), {"X", "x "}), "10");
  EXPECT_THAT(match(schema_named({"ab", "AB"}), {"Ab", "aB"}), HasSubstr("lack the columns"));
}

TEST(ColumnNames, RewrittenAndInventedNamesMatch) {
  Schema schema = schema_named({"median_age", "a_b"});
  EXPECT_THAT(match(schema, {"a_b", "median age"}), HasSubstr("is it \"median age\"?"));
  schema.input.names_were_rewritten = true;
  EXPECT_EQ(match(schema, {"a b", "a_b", "Median Age"}), "21");
  for (const Texts& invented : {Texts{"Column_0", "Column_1"}, Texts{"f0", "f1"}}) {
    schema = schema_named(invented);
    EXPECT_FALSE(has_column_names(schema));
    EXPECT_EQ(match(schema, {"b", "a"}), "01");
    EXPECT_EQ(match(schema, {"id", invented[1], invented[0]}), "21");
    EXPECT_THAT(match(schema, {"id", "a", "b"}), HasSubstr("3 columns, but the model takes 2"));
  }
  EXPECT_EQ(match(schema_named({"", ""}), {"b", "a"}), "01");
  EXPECT_EQ(match(schema_named({"a", "b"}), {"", ""}), "01");
}

TEST(ColumnNames, OnlyUsedColumnsMustBeThereOnce) {
  Schema schema = schema_named({"distance", "spare"});
  schema.slots.pop_back();
  EXPECT_EQ(match(schema, {"distance"}), "0-");
  EXPECT_EQ(match(schema, {"spare", "spare", "distance"}), "20");
  EXPECT_THAT(match(schema, {"distance", "distance"}), HasSubstr("twice"));
  EXPECT_THAT(match(schema, {"Distance", "DISTANCE"}), HasSubstr("twice"));
  EXPECT_THAT(match(schema, {"id", "distnace"}), HasSubstr("is it \"distnace\"?"));
  EXPECT_EQ(match(schema, {"id"}), "the rows lack the column \"distance\", which the model needs");
  EXPECT_EQ(count_named_columns(schema, Texts{"1.5", "Spare"}), 1);
}

Schema towns() {
  return schema_of({named_column("town", Coding::kNames, {"Oslo", "NA", "02134", "2134", " x"})});
}

template <class T>
KeyedRows run_cells(const Schema& schema, const std::vector<T>& cells, ValueType type,
                    std::optional<Unknown> unknown = {}) {
  return run_program(schema, one_column(view_of(cells, type), cells.size()), unknown);
}

Keys matrix_keys(const Schema& schema, const std::vector<double>& cells) {
  return run_program(schema, {cells.size(), Matrix{cells.data(), ValueType::kFloat64, 1, 8, 8}})
      .keys;
}

TEST(Categories, TrainedNamesComeBeforeAnyOtherReading) {
  const Texts cells = {"NA", "02134", "2134", " x", " Oslo ", "null", ""};
  const KeyedRows got = run_cells(towns(), cells, ValueType::kTextView, Unknown::kError);
  EXPECT_EQ(got.keys, (Keys{1, 2, 3, 4, 0, kMissing, kMissing}));
  EXPECT_TRUE(got.bad.empty());
}

TEST(Categories, ColumnsHoldCategoriesAndArraysHoldCodes) {
  Schema schema = towns();
  schema.columns[0].names.emplace_back("9007199254740993");
  const std::vector<int64_t> cells = {2134, 1, 9007199254740993};
  EXPECT_EQ(run_cells(schema, cells, ValueType::kInt64).keys, (Keys{3, kMissing, 5}));
  ColumnView codes = view_of(cells, ValueType::kInt64);
  codes.holds_codes = true;
  EXPECT_EQ(run_program(schema, one_column(codes, 2)).keys, (Keys{2134, 1}));
  EXPECT_EQ(matrix_keys(schema, {2134, 1}), (Keys{2134, 1}));
  EXPECT_EQ(FeatureProgram(schema).category_code(0, "02134"), 2);
  EXPECT_EQ(FeatureProgram(schema).category_code(0, "Rome"), std::nullopt);
}

TEST(Categories, NamesOfAnyLengthThatDifferInOneByteStayApart) {
  Column column;
  column.coding = Coding::kNames;
  for (size_t size = 1; size <= 20; ++size) {
    column.names.emplace_back(size, 'a');
    for (size_t at = 0; at < size; ++at) column.names.emplace_back(size, 'a')[at] = 'b';
  }
  const InputRules rules;
  const Coder coder(column, rules);
  for (size_t code = 0; code < column.names.size(); ++code) {
    std::string name = column.names[code];
    EXPECT_EQ(coder.from_text(name), code) << name;
    name[name.size() / 2] = 'c';
    EXPECT_TRUE(std::isnan(coder.from_text(name))) << name;
  }
}

TEST(Categories, ValuesMatchExactly) {
  Schema schema = schema_of({named_column("size", Coding::kValues)});
  schema.columns[0].values = {30, 10, -7.5, 0, 16777217};
  schema.input.arrays_hold_codes = false;
  EXPECT_EQ(matrix_keys(schema, {10, 10.5, -7.5, -0.0, NAN}), (Keys{1, kMissing, 2, 3, kMissing}));
  EXPECT_EQ(run_cells(schema, Texts{"3e1", "big"}, ValueType::kTextView).keys, (Keys{0, kMissing}));
  EXPECT_EQ(FeatureProgram(schema).category_code(0, "10"), 10);

  const int32_t values[] = {16777217};
  const int32_t indices[] = {0};
  const int32_t starts[] = {0, 0, 1};
  schema.input.absent = Absent::kZero;
  const SparseMatrix sparse{values, ValueType::kInt32, indices, starts, ValueType::kInt32, 1, 1};
  EXPECT_EQ(run_program(schema, {2, sparse}).keys, (Keys{3, 4}));
}

TEST(Categories, EachOfManyIsFound) {
  Schema names = schema_of({named_column("n", Coding::kNames)});
  Schema values = schema_of({named_column("v", Coding::kValues)});
  std::vector<int32_t> cells;
  Keys expected;
  for (int32_t cell = -2000; cell < 2000; ++cell) {
    cells.push_back(cell);
    expected.push_back(cell % 2 == 0 ? std::ssize(values.columns[0].values) : kMissing);
    if (cell % 2 != 0) continue;
    names.columns[0].names.push_back(std::to_string(cell));
    values.columns[0].values.push_back(cell);
  }
  EXPECT_EQ(run_cells(names, cells, ValueType::kInt32).keys, expected);
  EXPECT_EQ(run_cells(values, cells, ValueType::kInt32).keys, expected);
  names.columns[0].names.clear();
  EXPECT_EQ(run_cells(names, Texts{"0"}, ValueType::kTextView).keys, Keys{kMissing});
}

TEST(Categories, AMarkerSwallowsACodeOnlyWhereTheFrameworkDoes) {
  Schema schema = towns();
  schema.input.missing_marker = 0;
  EXPECT_EQ(run_cells(schema, Texts{"Oslo"}, ValueType::kTextView).keys, Keys{kMissing});
  schema.input.absent = Absent::kZero;
  EXPECT_EQ(run_cells(schema, Texts{"Oslo"}, ValueType::kTextView).keys, Keys{0});
}

TEST(Categories, UnseenOnesFollowTheRuleAndAreCounted) {
  Schema schema = towns();
  const Texts cells = {"Oslo", "Rome", "Bern"};
  schema.columns[0].unknown = Unknown::kOther;
  EXPECT_EQ(run_cells(schema, cells, ValueType::kTextView).keys, (Keys{0, kOtherKey, kOtherKey}));
  schema.columns[0].unknown = Unknown::kError;
  const ColumnView view = view_of(cells, ValueType::kTextView);
  const Rows rows = one_column(view, 3);
  EXPECT_THAT(error_of(schema, rows), HasSubstr(R"(row 1, column "town": "Rome" is a category)"));

  const FeatureProgram program(schema);
  const RowOptions options{Unknown::kMissing, {}};
  std::array<int32_t, 3> keys{};
  std::array<uint8_t, 3> bad{};
  EXPECT_FALSE(program.run(program.bind(rows, options), 0, 3, {keys.data(), 1, 3, nullptr}, nullptr,
                           bad.data()));
  EXPECT_EQ(keys[2], kMissingKey<int32_t>);
  EXPECT_EQ(program.unseen_counts(), std::vector<uint64_t>{2});
}

TEST(Categories, DictionariesOfAnySizeJudgeOnlyTheEntriesThatRowsUse) {
  const Texts words = {"2134", "never used", "Oslo", "Rome", "a", "b", "c"};
  const std::vector<int8_t> positions = {2, 0, -1, 3, 9};
  const ColumnView entries = view_of(words, ValueType::kTextView);
  ColumnView view = view_of(positions, ValueType::kInt8);
  view.dictionary = &entries;
  for (const size_t size : {4, 7}) {
    view.dictionary_size = size;
    KeyedRows got = run_program(towns(), one_column(view, 5), Unknown::kError);
    EXPECT_EQ(got.keys, (Keys{0, 3, kMissing, kMissing, kMissing}));
    EXPECT_EQ(got.bad.size(), 2);
    EXPECT_THAT(got.bad[3], HasSubstr("\"Rome\""));
    EXPECT_THAT(got.bad[4], HasSubstr("outside its dictionary"));
  }
  view.holds_codes = true;
  EXPECT_EQ(run_program(towns(), one_column(view, 3)).keys, (Keys{2, 0, kMissing}));
}

// One counter over a hashed column: it gives 1 for `known`, and 0 for anything else.
Schema counting(std::string_view known) {
  Schema schema = schema_of({named_column("c", Coding::kHash)}, SlotKind::kCounter);
  const float unseen[] = {0};
  const std::vector<CounterPart> parts = {{0, PartKind::kEquals, double(catboost_hash(known))}};
  const uint64_t differs[] = {0};  // the hash of a combination whose only part is false
  Counter counter = make_counter(parts, differs, unseen);
  counter.values.back() = 1;
  schema.counters = {counter};
  return schema;
}

TEST(Categories, HashesAreOfTheTextAndIntegersAreDecimalText) {
  const int64_t yes = to_key(1.0F);
  EXPECT_EQ(run_cells(counting("NA"), Texts{"NA", "", "NA "}, ValueType::kTextView).keys,
            (Keys{yes, 0, 0}));
  EXPECT_EQ(matrix_keys(counting("7"), {7, 8}), (Keys{yes, 0}));
  EXPECT_EQ(matrix_keys(counting("-70000"), {70000, -70000}), (Keys{0, yes}));

  const Schema schema = counting("Oslo");
  const double code = FeatureProgram(schema).category_code(0, "Oslo").value_or(0);
  EXPECT_EQ(matrix_keys(schema, {code}), Keys{yes});
  const std::vector<float> refused = {2.5, NAN, static_cast<float>(code)};
  EXPECT_EQ(run_cells(schema, refused, ValueType::kFloat32).bad.size(), 3);
}

// An Arrow array over the test's own buffers.
struct Arrow {
  Arrow(const char* format, int64_t length, std::vector<const void*> given)
      : buffers(std::move(given)) {
    schema.format = format;
    schema.release = [](ArrowSchema*) { ADD_FAILURE() << "released"; };
    array.length = length;
    array.null_count = -1;
    array.n_buffers = std::ssize(buffers);
    array.buffers = buffers.data();
    array.release = [](ArrowArray*) { ADD_FAILURE() << "released"; };
  }
  Keys keys(const Schema& model) const {
    ArrowViews views;
    const ColumnView view = views.column(schema, array, array.length);
    return run_program(model, one_column(view, array.length)).keys;
  }

  std::vector<const void*> buffers;
  ArrowSchema schema{};
  ArrowArray array{};
};

TEST(Arrow, SlicesOfTextWithNulls) {
  const uint8_t valid = 0b1011;
  const int32_t offsets[] = {0, 1, 5, 5, 7};
  const int64_t large_offsets[] = {0, 1, 5, 5, 7};
  Arrow text("u", 3, {&valid, offsets, "?OsloNA"});
  Arrow large("U", 3, {&valid, large_offsets, "?OsloNA"});
  text.array.offset = large.array.offset = 1;
  EXPECT_EQ(text.keys(towns()), (Keys{0, kMissing, 1}));
  EXPECT_EQ(large.keys(towns()), (Keys{0, kMissing, 1}));

  // The position under a null may be anything.
  const uint32_t positions[] = {2, 0, 4000000000, 1};
  Arrow coded("I", 4, {&valid, positions});
  coded.schema.dictionary = &text.schema;
  coded.array.dictionary = &text.array;
  EXPECT_EQ(coded.keys(towns()), (Keys{1, 0, kMissing, kMissing}));
}

TEST(Arrow, StringViewsInlineAndInBuffers) {
  Schema schema = towns();
  schema.columns[0].names.emplace_back("Saint Petersburg");
  int32_t views[2][4] = {{4}, {16, 0, 1, 2}};
  std::memcpy(&views[0][1], "Oslo", 4);
  const int64_t sizes[] = {1, 18};
  EXPECT_EQ(Arrow("vu", 2, {nullptr, views, "?", "??Saint Petersburg", sizes}).keys(schema),
            (Keys{0, 5}));
}

TEST(Arrow, BooleansAndTheNullType) {
  const uint8_t bits[] = {0b10000000, 0b10};
  Arrow flags("b", 3, {nullptr, bits});
  flags.array.offset = 7;
  EXPECT_EQ(flags.keys(schema_named({"x"})), (Keys{1, 0, 1}));
  EXPECT_EQ(Arrow("n", 2, {}).keys(schema_named({"x"})), (Keys{kMissing, kMissing}));
}

TEST(Arrow, BatchesAddTheirOffsetAndMayHoldUnusedColumnsOfAnyType) {
  const int16_t numbers[] = {9, 8, 7, 6};
  Arrow x("s", 3, {nullptr, numbers});
  Arrow when("tsu:", 3, {nullptr, numbers});
  x.schema.name = "x";
  x.array.offset = 1;
  when.schema.name = "when";
  ArrowSchema* schemas[] = {&when.schema, &x.schema};
  ArrowArray* arrays[] = {&when.array, &x.array};
  Arrow batch("+s", 2, {nullptr});
  batch.schema.n_children = batch.array.n_children = 2;
  batch.schema.children = schemas;
  batch.array.children = arrays;
  batch.array.offset = 1;
  ArrowViews views;
  const std::vector<ColumnView> columns = views.table(batch.schema, batch.array, 2);
  EXPECT_EQ(run_program(schema_named({"x"}), {2, Table{columns}}).keys, (Keys{7, 6}));
  EXPECT_THAT(error_of(schema_named({"when"}), {2, Table{columns}}), HasSubstr("date or time"));

  EXPECT_THROW(views.table(batch.schema, batch.array, 1), Error);
  EXPECT_THROW(views.table(x.schema, x.array, 3), Error);
  const uint8_t null_row = 0b011;
  batch.buffers[0] = &null_row;
  EXPECT_THROW(views.table(batch.schema, batch.array, 2), Error);
  batch.buffers[0] = nullptr;
  x.array.length = 2;
  EXPECT_THROW(views.table(batch.schema, batch.array, 2), Error);
  x.array.release = nullptr;
  EXPECT_THROW(views.column(x.schema, x.array, 2), Error);
}

}  // namespace
}  // namespace deepwood
