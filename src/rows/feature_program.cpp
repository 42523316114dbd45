#include "src/rows/feature_program.h"

#include <algorithm>

#include "src/rows/cells.h"
#include "src/rows/column_names.h"
#include "src/rows/key_writer.h"

namespace deepwood {
namespace {

// Decoded dictionaries lie outside the engine's scratch, so a call's are capped: 1 MiB.
constexpr size_t kMaxDictionaryEntries = size_t{1} << 17;

// NumPy scales halves in their own type, and takes the logarithm of a byte in it too.
// `type_of` gives the type of a column, of which the rows have `columns` kinds.
template <class TypeOf>
void refuse_halves(const KeyPlan& plan, size_t columns, const TypeOf& type_of) {
  const auto is_byte = [&](uint32_t column) {
    const ValueType type = type_of(column);
    return type == ValueType::kInt8 || type == ValueType::kUint8 || type == ValueType::kBit;
  };
  bool found = std::ranges::any_of(plan.logarithm_typings, [&](uint32_t typing) {
    return std::ranges::all_of(plan.schema.typings[typing].columns, is_byte);
  });
  for (uint32_t column = 0; column < columns; ++column)
    found = found || type_of(column) == ValueType::kFloat16;
  if (found) {
    fail(ErrorKind::kBadRows,
         "scikit-learn would take these rows through a step in float16, which is not supported; "
         "convert their float16 and 8-bit columns to float32");
  }
}

// Dense or sparse.
ValueType matrix_type(const Rows& rows) {
  const auto* sparse = std::get_if<SparseMatrix>(&rows.data);
  return sparse != nullptr ? sparse->type : std::get<Matrix>(rows.data).type;
}

void check_array(const Schema& schema, ValueType type, size_t columns) {
  if (!is_number(type)) fail(ErrorKind::kInvalidArgument, "a matrix must hold numbers");
  if (columns != schema.columns.size()) {
    fail(ErrorKind::kBadRows, "the rows have {} columns, but the model takes {}", columns,
         schema.columns.size());
  }
}

void check_sparse(const Schema& schema, const SparseMatrix& matrix) {
  check_array(schema, matrix.type, matrix.columns);
  if (matrix.index_type != ValueType::kInt32 && matrix.index_type != ValueType::kInt64) {
    fail(ErrorKind::kInvalidArgument, "a sparse matrix's indices must be int32 or int64");
  }
  if (schema.input.absent == Absent::kRefused) {
    fail(ErrorKind::kBadRows, "this model takes no sparse rows, like its source; make them dense");
  }
}

void check_column(const Schema& schema, size_t column, const ColumnView& view) {
  const ColumnView& values = view.dictionary != nullptr ? *view.dictionary : view;
  if (values.type == ValueType::kForeign) {
    fail(ErrorKind::kBadRows, "{} has the type {}; convert it to numbers or text, as for training",
         describe_column(schema, column), static_cast<const char*>(values.data));
  }
  if (view.dictionary != nullptr && (!is_integer(view.type) || values.dictionary != nullptr)) {
    fail(ErrorKind::kBadRows,
         "{} has a dictionary, so it must hold integer positions in a plain one",
         describe_column(schema, column));
  }
}

std::vector<uint32_t> match_table(const Schema& schema, const Table& table) {
  std::vector<std::string_view> names;
  names.reserve(table.columns.size());
  for (const ColumnView& view : table.columns) names.push_back(view.name);
  return match_columns(schema, names);
}

// A column that no tree uses still has a say in the type of its step, if the table has it.
std::vector<uint8_t> type_table(const KeyPlan& plan, const Table& table,
                                std::span<const uint32_t> positions) {
  const auto type_of = [&](size_t column) {
    if (positions[column] == kAbsentColumn) return ValueType::kInt16;
    const ColumnView& view = table.columns[positions[column]];
    return view.dictionary != nullptr ? ValueType::kFloat64 : view.type;
  };
  refuse_halves(plan, positions.size(), type_of);
  std::vector<Promotion> columns(positions.size());
  for (size_t column = 0; column < columns.size(); ++column)
    columns[column] = promotion_of(type_of(column));
  return resolve_typings(plan.schema.typings, columns);
}

std::vector<BoundColumn> bind_table(const KeyPlan& plan, const Table& table,
                                    std::span<const uint32_t> positions, size_t rows) {
  std::vector<BoundColumn> bound(plan.used.size());
  size_t room = kMaxDictionaryEntries;
  for (size_t place = 0; place < bound.size(); ++place) {
    const UsedColumn& used = plan.used[place];
    const ColumnView& view = table.columns[positions[used.column]];
    check_column(plan.schema, used.column, view);
    bound[place].view = &view;
    if (view.dictionary == nullptr || view.holds_codes) continue;
    if (view.dictionary_size > std::min(rows, room)) continue;
    room -= view.dictionary_size;
    bound[place].dictionary.resize(view.dictionary_size);
    const Decoding entries{used.coder, *view.dictionary, plan.rounds_integers()};
    entries.look_up(0, view.dictionary_size, bound[place].dictionary.data());
  }
  return bound;
}

}  // namespace

struct FeatureProgram::State : KeyPlan {
  using KeyPlan::KeyPlan;
};

FeatureProgram::FeatureProgram(const Schema& schema) : state_(std::make_unique<State>(schema)) {}

FeatureProgram::~FeatureProgram() = default;

FeatureProgram::Binding FeatureProgram::bind(const Rows& rows, const RowOptions& options) const {
  Binding binding;
  binding.rows_ = &rows;
  binding.options_ = &options;
  if (const auto* matrix = std::get_if<Matrix>(&rows.data)) {
    check_array(state_->schema, matrix->type, matrix->columns);
  } else if (const auto* sparse = std::get_if<SparseMatrix>(&rows.data)) {
    check_sparse(state_->schema, *sparse);
  } else {
    const Schema& schema = state_->schema;
    const auto& table = std::get<Table>(rows.data);
    const std::vector<uint32_t> positions = match_table(schema, table);
    binding.table_ = bind_table(*state_, table, positions, rows.count);
    if (!schema.typings.empty()) binding.float32_ = type_table(*state_, table, positions);
    return binding;
  }
  if (!state_->schema.typings.empty()) {
    refuse_halves(*state_, 1, [&](size_t) { return matrix_type(rows); });
  }
  return binding;
}

std::span<const uint8_t> FeatureProgram::float32_typings(const Binding& binding) const {
  if (std::holds_alternative<Table>(binding.rows_->data)) return binding.float32_;
  return state_->matrix_float32.at(static_cast<size_t>(promotion_of(matrix_type(*binding.rows_))));
}

void FeatureProgram::type_like(Binding& binding, const Binding& other) const {
  const std::span<const uint8_t> float32 = float32_typings(other);
  binding.float32_.assign(float32.begin(), float32.end());
}

size_t FeatureProgram::scratch_size(const Binding& binding, size_t count) const {
  const bool sparse = std::holds_alternative<SparseMatrix>(binding.rows_->data);
  return (state_->kept_count + (sparse ? state_->special.size() : 0)) * std::min(count, kMaxRun) *
         sizeof(double);
}

bool FeatureProgram::run(const Binding& binding, size_t first, size_t count, const KeyBlock& block,
                         std::byte* scratch, uint8_t* bad) const {
  if (count == 0) return false;
  RowTraits traits;
  if (!state_->transformers.empty()) {
    traits = {std::holds_alternative<SparseMatrix>(binding.rows_->data), float32_typings(binding)};
  }
  const auto write = [&]<class Key>(Key) {
    KeyWriter<Key> writer(*state_, *binding.options_, traits, first, count, block,
                          reinterpret_cast<double*>(scratch), bad);
    if (const auto* matrix = std::get_if<Matrix>(&binding.rows_->data)) {
      if (matrix->on_device) fail(ErrorKind::kInvalidArgument, "this needs rows in host memory");
      writer.add(*matrix);
    } else if (const auto* sparse = std::get_if<SparseMatrix>(&binding.rows_->data)) {
      writer.add(*sparse);
    } else {
      writer.add(binding.table_);
    }
    return writer.finish();
  };
  return state_->schema.keys == Precision::kFloat32 ? write(int32_t{}) : write(int64_t{});
}

bool FeatureProgram::uses(size_t column) const {
  return state_->used_by_column.at(column) != UsedColumn::kNone;
}

std::optional<double> FeatureProgram::category_code(size_t column,
                                                    std::string_view category) const {
  const Schema& schema = state_->schema;
  if (column >= schema.columns.size()) {
    fail(ErrorKind::kInvalidArgument, "there is no column {}: the model has {}", column,
         schema.columns.size());
  }
  const uint32_t place = state_->used_by_column[column];
  if (place != UsedColumn::kNone) return state_->used[place].coder.matrix_code(category);
  return Coder(schema.columns[column], schema.input).matrix_code(category);
}

std::vector<uint64_t> FeatureProgram::unseen_counts() const {
  std::vector<uint64_t> counts(state_->schema.columns.size());
  for (size_t place = 0; place < state_->used.size(); ++place) {
    counts[state_->used[place].column] = state_->unseen[place].load(std::memory_order_relaxed);
  }
  return counts;
}

size_t FeatureProgram::memory_size() const { return state_->memory_size(); }

}  // namespace deepwood
