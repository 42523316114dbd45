// Every form of numeric input gives the keys of a plain, scalar reading of the schema's rules.
#include <gmock/gmock.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <random>

#include "index/key.h"
#include "tests/rows/keyed_rows.h"

namespace deepwood {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

constexpr double kTiny = 1e-35F;
constexpr double kNan = NAN;
constexpr double kInf = INFINITY;

struct Case {
  Schema schema;
  size_t rows = 0;
  size_t columns = 0;
  std::vector<double> values;  // row after row

  double at(size_t row, size_t column) const { return values[row * columns + column]; }
};

Schema random_schema(std::mt19937& random, size_t columns) {
  const auto one_in = [&](unsigned n) { return random() % n == 0; };
  Schema schema;
  schema.columns.resize(columns);
  schema.keys = one_in(2) ? Precision::kFloat32 : Precision::kFloat64;
  InputRules& input = schema.input;
  input.absent = one_in(2) ? Absent::kMissing : Absent::kZero;
  if (one_in(3)) input.missing_marker = one_in(2) ? -999 : 0;
  if (one_in(2)) input.tiny = kTiny;
  input.refuse_missing = one_in(6);
  input.refuse_infinity = one_in(3);
  for (size_t count = random() % 24; count > 0; --count) {
    Slot slot;
    slot.source = random() % columns;
    slot.kind = one_in(2) ? SlotKind::kNumber : static_cast<SlotKind>(random() % 5);
    slot.rounding = one_in(6) ? Precision::kFloat32 : schema.keys;
    if (slot.kind == SlotKind::kMember) slot.members = {-7.5, 0, 1, 3, 0x1p24};
    schema.slots.push_back(slot);
  }
  if (one_in(3)) schema.raw_columns = {static_cast<uint32_t>(random() % columns)};
  return schema;
}

Case random_case(unsigned seed) {
  static constexpr double kEdges[] = {
      0,      -0.0,       kNan,   -kNan,      kInf,   -kInf, -999,  -1,    -0.5,   0.9,   -7.5,
      0x1p24, 0x1p24 - 1, 0x1p31, 0x1p31 - 1, 0x1p32, 1e300, 1e-36, kTiny, -kTiny, 1e-30, 1e-320};
  std::mt19937 random(seed);
  Case result;
  result.rows = seed % 20 == 0 ? 600 : 1 + random() % 70;
  result.columns = 1 + random() % 20;
  result.schema = random_schema(random, result.columns);
  for (size_t i = 0; i < result.rows * result.columns; ++i) {
    const unsigned kind = random() % 8;
    const auto small = static_cast<double>(random() % 9);
    result.values.push_back(kind == 0  ? kEdges[random() % std::size(kEdges)]
                            : kind < 5 ? small
                                       : small / 3 - 1.1);
  }
  return result;
}

double rounded(double value, Precision precision) {
  return precision == Precision::kFloat32 ? static_cast<float>(value) : value;
}

int64_t expected_key(const Schema& schema, const Slot& slot, double value) {
  if (std::isnan(value)) return kMissing;
  switch (slot.kind) {
    case SlotKind::kCategory:
      return value < 0 || value >= 0x1p24 ? kOtherKey : static_cast<int64_t>(value);
    case SlotKind::kTruncatedCategory:
      return value <= -1 || value >= 0x1p31 ? kOtherKey : static_cast<int64_t>(value);
    case SlotKind::kMember: {
      const auto found = std::ranges::find(slot.members, value);
      return found == slot.members.end() ? kOtherKey : found - slot.members.begin();
    }
    default:
      if (slot.kind == SlotKind::kNumberOrZero && std::abs(value) <= schema.input.tiny) {
        return kMissing;
      }
      return schema.keys == Precision::kFloat32 ? to_key(static_cast<float>(value)) : to_key(value);
  }
}

void expect_oracle(const Case& c, const Rows& rows) {
  const Schema& schema = c.schema;
  const InputRules& input = schema.input;
  const bool dense = !std::holds_alternative<SparseMatrix>(rows.data);
  const KeyedRows got = run_program(schema, rows);
  for (size_t row = 0; row < c.rows; ++row) {
    bool bad = false;
    const auto read = [&](size_t column, Precision precision) {
      double value = c.at(row, column);
      const double compared = rounded(value, schema.keys);
      if (dense && input.tiny > 0 && std::abs(compared) <= input.tiny) value = 0;
      if (compared == input.missing_marker) value = kNan;
      bad |= input.refuse_missing && std::isnan(value);
      bad |= input.refuse_infinity && std::isinf(rounded(value, precision));
      return value;
    };
    for (size_t i = 0; i < schema.slots.size(); ++i) {
      const Slot& slot = schema.slots[i];
      const double value = rounded(read(slot.source, slot.rounding), slot.rounding);
      ASSERT_EQ(got.keys[row * schema.slots.size() + i], expected_key(schema, slot, value))
          << "row " << row << ", slot " << i << ", value " << value;
    }
    for (const uint32_t column : schema.raw_columns) {
      ASSERT_EQ(to_key(got.raw[row]), to_key(read(column, schema.keys)));
    }
    ASSERT_EQ(got.bad.contains(row), bad) << "row " << row;
  }
}

// The cells start at an odd address, and both strides are the caller's.
template <class T>
void check_matrix(Case c, ValueType type, bool by_column, bool backwards) {
  std::vector<std::byte> bytes(c.values.size() * sizeof(T) + 1);
  Matrix matrix{&bytes[1], type, c.columns,
                ptrdiff_t(by_column ? sizeof(T) : c.columns * sizeof(T)),
                ptrdiff_t(by_column ? c.rows * sizeof(T) : sizeof(T))};
  const ptrdiff_t start = backwards ? 1 + (c.rows - 1) * matrix.row_stride : 1;
  if (backwards) matrix.row_stride *= -1;
  matrix.data = &bytes[start];
  for (size_t i = 0; i < c.values.size(); ++i) {
    if (std::is_integral_v<T> && !(std::abs(c.values[i]) < 100)) c.values[i] = 77;
    const T cell = static_cast<T>(std::is_unsigned_v<T> ? std::abs(c.values[i]) : c.values[i]);
    c.values[i] = static_cast<double>(cell);
    const size_t at =
        start + i / c.columns * matrix.row_stride + i % c.columns * matrix.column_stride;
    std::memcpy(&bytes[at], &cell, sizeof cell);
  }
  expect_oracle(c, {c.rows, matrix});
}

template <class Check>
void for_seeds(unsigned count, const Check& check) {
  for (unsigned seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    check(random_case(seed), seed);
  }
}

TEST(Numbers, MatricesOfRealsInAnyOrder) {
  for_seeds(300, [](const Case& c, unsigned seed) {
    check_matrix<double>(c, ValueType::kFloat64, seed % 3 == 0, seed % 7 == 0);
    check_matrix<float>(c, ValueType::kFloat32, seed % 3 == 1, seed % 7 == 1);
  });
}

TEST(Numbers, MatricesOfIntegers) {
  for_seeds(20, [](const Case& c, unsigned seed) {
    const bool by_column = seed % 2 == 0;
    check_matrix<int8_t>(c, ValueType::kInt8, by_column, false);
    check_matrix<int16_t>(c, ValueType::kInt16, by_column, true);
    check_matrix<int32_t>(c, ValueType::kInt32, by_column, false);
    check_matrix<int64_t>(c, ValueType::kInt64, by_column, true);
    check_matrix<uint8_t>(c, ValueType::kUint8, by_column, true);
    check_matrix<uint16_t>(c, ValueType::kUint16, by_column, false);
    check_matrix<uint32_t>(c, ValueType::kUint32, by_column, true);
    check_matrix<uint64_t>(c, ValueType::kUint64, by_column, false);
  });
}

template <class Index>
void check_sparse(Case c, ValueType index_type) {
  std::vector<double> values;
  std::vector<Index> indices;
  std::vector<Index> starts = {0};
  for (size_t row = 0; row < c.rows; ++row) {
    for (size_t column = c.columns; column-- > 0;) {
      double& value = c.values[row * c.columns + column];
      if (value == 2 || value == 4 || row % 5 == 1) {
        value = c.schema.input.absent == Absent::kZero ? 0 : kNan;
      } else {
        values.push_back(value);
        indices.push_back(column);
      }
    }
    starts.push_back(values.size());
  }
  expect_oracle(c, {c.rows, SparseMatrix{values.data(), ValueType::kFloat64, indices.data(),
                                         starts.data(), index_type, values.size(), c.columns}});
}

TEST(Numbers, SparseRows) {
  for_seeds(200, [](const Case& c, unsigned seed) {
    if (seed % 3 == 0) return check_sparse<int64_t>(c, ValueType::kInt64);
    check_sparse<int32_t>(c, ValueType::kInt32);
  });
}

// A column in one of four forms: as it is, with nulls, as text, or through a dictionary.
struct StoredColumn {
  StoredColumn(const Case& c, size_t column, size_t form) : valid(c.rows / 8 + 2) {
    for (size_t row = 0; row < c.rows; ++row) {
      const double value = c.at(row, column);
      if (!std::isnan(value)) valid[(row + 3) / 8] |= 1 << (row + 3) % 8;
      numbers.push_back(form == 1 && std::isnan(value) ? kInf : value);
      text += fmt::format("{}", value);
      offsets.push_back(static_cast<int32_t>(text.size()));
      positions.push_back(static_cast<int16_t>(std::isnan(value) ? -1 : row));
    }
    view = entries = view_of(numbers, ValueType::kFloat64);
    if (form == 1) {
      view.valid = valid.data();
      view.first_bit = 3;
    } else if (form == 2) {
      view.type = ValueType::kText;
      view.data = text.data();
      view.offsets = offsets.data();
    } else if (form == 3) {
      view = view_of(positions, ValueType::kInt16);
      view.dictionary = &entries;
      view.dictionary_size = c.rows;
    }
  }

  std::vector<uint8_t> valid;
  std::vector<double> numbers;
  std::string text;
  std::vector<int32_t> offsets = {0};
  std::vector<int16_t> positions;
  ColumnView entries;
  ColumnView view;
};

TEST(Numbers, TablesOfNumbersNullsTextAndDictionaries) {
  for_seeds(200, [](const Case& c, unsigned seed) {
    std::vector<std::unique_ptr<StoredColumn>> stored;
    std::vector<ColumnView> views;
    for (size_t column = 0; column < c.columns; ++column) {
      stored.push_back(std::make_unique<StoredColumn>(c, column, (seed + column) % 4));
      views.push_back(stored.back()->view);
    }
    expect_oracle(c, {c.rows, Table{views}});
  });
}

Schema one_number(Precision keys) {
  return schema_of({named_column("x")}, SlotKind::kNumber, keys);
}

TEST(Numbers, HalvesAreExact) {
  const std::vector<uint16_t> halves = {0x3c00, 0xc100, 0x0001, 0x7bff, 0xfc00, 0x7e00, 0x8000};
  EXPECT_THAT(run_program(one_number(Precision::kFloat32),
                          {7, Matrix{halves.data(), ValueType::kFloat16, 1, 2, 2}})
                  .keys,
              ElementsAre(to_key(1.0F), to_key(-2.5F), to_key(0x1p-24F), to_key(65504.0F),
                          to_key(-INFINITY), kMissing, 0));
}

TEST(Numbers, IntegerArraysRoundToFloatButIntegerColumnsDoNot) {
  Schema schema = one_number(Precision::kFloat64);
  schema.input.integer_arrays_round_to_float = true;
  const std::vector<int64_t> cells = {(1 << 24) + 1};
  EXPECT_THAT(run_program(schema, {1, Matrix{cells.data(), ValueType::kInt64, 1, 8, 8}}).keys,
              ElementsAre(to_key(0x1p24)));
  EXPECT_THAT(run_program(schema, one_column(view_of(cells, ValueType::kInt64), 1)).keys,
              ElementsAre(to_key(0x1p24 + 1)));
}

TEST(Numbers, LongIntegersAreRoundedOnce) {
  // By way of a double this would land on a tie, and round down.
  const std::vector<int64_t> cells = {(int64_t{1} << 60) + (int64_t{1} << 36) + 1};
  EXPECT_THAT(
      run_program(one_number(Precision::kFloat32), one_column(view_of(cells, ValueType::kInt64), 1))
          .keys,
      ElementsAre(to_key(0x1p60F + 0x1p37F)));
}

TEST(Numbers, TextIsParsedOrNamedInTheEarliestBadRow) {
  const std::vector<std::string_view> cells = {" +1.5 ", "NA", "", "True", "1e999", "1,4OO", "+-1"};
  const Schema schema = one_number(Precision::kFloat64);
  const ColumnView view = view_of(cells, ValueType::kTextView);
  const KeyedRows got = run_program(schema, one_column(view, 7));
  EXPECT_THAT(got.keys, ElementsAre(to_key(1.5), kMissing, kMissing, to_key(1.0), to_key(kInf),
                                    kMissing, kMissing));
  EXPECT_EQ(got.bad.size(), 2);
  EXPECT_EQ(error_of(schema, one_column(view, 7)), R"(row 5, column "x": "1,4OO" is not a number)");
}

TEST(Numbers, MalformedArraysAreRefused) {
  Schema schema = one_number(Precision::kFloat32);
  const float values[] = {1, 2};
  const auto sparse = [&](std::vector<int32_t> indices, std::vector<int32_t> starts) {
    return error_of(schema, {2, SparseMatrix{values, ValueType::kFloat32, indices.data(),
                                             starts.data(), ValueType::kInt32, 2, 1}});
  };
  EXPECT_EQ(sparse({0, 0}, {0, 1, 2}), "");
  EXPECT_EQ(sparse({0, 1}, {0, 1, 2}), "row 1, column 1: the model has only 1");
  EXPECT_THAT(sparse({-1, 0}, {0, 1, 2}), HasSubstr("row 0, column -1"));
  EXPECT_THAT(sparse({0, 0}, {0, 1, 3}), HasSubstr("from entry 1 to 3, of 2"));
  EXPECT_THAT(sparse({0, 0}, {0, 2, 1}), HasSubstr("from entry 2 to 1"));
  EXPECT_THAT(sparse({0, 0}, {-1, 0, 1}), HasSubstr("from entry -1"));
  schema.input.absent = Absent::kRefused;
  EXPECT_THAT(sparse({0, 0}, {0, 1, 2}), HasSubstr("no sparse rows"));
  EXPECT_EQ(error_of(schema, {1, Matrix{values, ValueType::kFloat32, 2, 8, 4}}),
            "the rows have 2 columns, but the model takes 1");
}

}  // namespace
}  // namespace deepwood
