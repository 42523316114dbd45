#include "tools/sql/batch_scan.h"

#include <algorithm>

#include "src/api/model_handle.h"
#include "src/rows/column_names.h"
#include "src/rows/text.h"
#include "tools/sql/overlap.h"

namespace deepwood::sql {
namespace {

// Batches grow, so that a LIMIT reads little, and a long scan shares the model's reads widely.
constexpr size_t kFirstBatchRows = 256;
constexpr size_t kMostBatchRows = 65536;
// For a batch's cells, and again for each output. They lie beside the budget.
constexpr size_t kBatchBytes = 2 << 20;
// A query can name itself, through a table or a temporary view.
constexpr int kMostDepth = 16;

class Nesting {
 public:
  explicit Nesting(int& depth) : depth_(depth) {
    if (depth == kMostDepth) {
      fail(ErrorKind::kInvalidArgument, "more than {} queries run inside one another", kMostDepth);
    }
    ++depth_;
  }
  Nesting(const Nesting&) = delete;
  ~Nesting() { --depth_; }

 private:
  int& depth_;
};

// sqlite3_column_value's results may be read only under the connection's mutex, which SQLite holds
// while it calls a virtual table.
sqlite3_value* cell_of(const Prepared& query, int column) {
  return sqlite3_column_value(query.get(), column);
}

}  // namespace

OwnedValue copy_value(sqlite3_value* value) {
  OwnedValue copy(sqlite3_value_dup(value));
  if (!copy) throw std::bad_alloc();
  return copy;
}

BatchScan::BatchScan(sqlite3* database, Connection& connection, sqlite3_value* model,
                     std::string_view query, sqlite3_value* id)
    : database_(database),
      connection_(connection),
      model_(connection.open(model).model),
      batch_rows_(kFirstBatchRows) {
  prepare(query);
  if (id != nullptr) {
    narrow_to(id);
  } else if (is_being_written(database, query_.get())) {
    // Otherwise an INSERT would read its own rows, without end.
    wrap("MATERIALIZED", "1");
  }
  fill();
}

void BatchScan::prepare(std::string_view query) {
  const char* rest = query.data();
  const auto next_statement = [&] {
    sqlite3_stmt* made = nullptr;
    const auto length = static_cast<int>(query.data() + query.size() - rest);
    if (sqlite3_prepare_v2(database_, rest, length, &made, &rest) != SQLITE_OK) {
      fail(ErrorKind::kInvalidArgument, "in the query: {}", sqlite3_errmsg(database_));
    }
    return Prepared(made);
  };
  query_ = next_statement();
  if (!query_ || sqlite3_stmt_readonly(query_.get()) == 0 ||
      sqlite3_column_count(query_.get()) == 0 || next_statement()) {
    fail(ErrorKind::kInvalidArgument, "the query must be one SELECT");
  }
  if (sqlite3_bind_parameter_count(query_.get()) != 0) {
    fail(ErrorKind::kInvalidArgument,
         "the query has a parameter, which nothing can bind; read it from a temporary table");
  }
}

// Makes the query a subquery of another. False if it cannot be one, as a pragma cannot.
bool BatchScan::wrap(std::string_view how, std::string_view condition) {
  choose_columns();
  std::string_view query = sqlite3_sql(query_.get());
  if (query.ends_with(';')) query.remove_suffix(1);
  std::string names = "c0";
  for (int column = 1; column < sqlite3_column_count(query_.get()); ++column) {
    names += fmt::format(", c{}", column);
  }
  const std::string outer =
      fmt::format("WITH deepwood_rows({}) AS {} ({}\n) SELECT * FROM deepwood_rows WHERE {}", names,
                  how, query, condition);
  sqlite3_stmt* made = nullptr;
  if (sqlite3_prepare_v2(database_, outer.c_str(), -1, &made, nullptr) != SQLITE_OK) return false;
  query_.reset(made);
  return true;
}

// Lets the query use an index. SQLite compares each id again, by the outer statement's rules.
void BatchScan::narrow_to(sqlite3_value* id) {
  // The outer statement may take text such as '05' for a number; the cast makes this one do so.
  const int type = sqlite3_value_type(id);
  const bool is_number = type == SQLITE_INTEGER || type == SQLITE_FLOAT;
  if (!wrap("NOT MATERIALIZED", is_number ? "c0 = CAST(?1 AS NUMERIC)" : "c0 = ?1")) return;
  const int status = sqlite3_bind_value(query_.get(), 1, id);
  if (status != SQLITE_OK) throw QueryError(status, sqlite3_errstr(status));
}

void BatchScan::choose_columns() {
  // By position, the first column is only the id. By name, the model may want it too.
  const int first = model_->info().has_names != 0 ? 0 : 1;
  std::vector<std::string_view> offered;
  for (int column = first; column < sqlite3_column_count(query_.get()); ++column) {
    const char* name = sqlite3_column_name(query_.get(), column);
    if (name == nullptr) throw std::bad_alloc();
    offered.emplace_back(name);
  }
  std::vector<uint32_t> positions;
  try {
    positions = match_columns(model_->library().get()->model.schema(), offered);
  } catch (const Error& error) {
    if (first == 0) throw;
    fail(error.kind(), "after the query's first column, which is the id, {}", error.what());
  }
  for (size_t column = 0; column < positions.size(); ++column) {
    const bool used = model_->columns()[column].used != 0;
    sources_.push_back(used ? static_cast<int>(positions[column]) + first : -1);
  }
}

bool BatchScan::step() {
  const int status = sqlite3_step(query_.get());
  if (status != SQLITE_ROW && status != SQLITE_DONE) {
    throw QueryError(status, sqlite3_errmsg(database_));
  }
  // The first step can prepare the query again, for a schema that another connection has changed.
  if (sources_.empty()) choose_columns();
  if (status == SQLITE_DONE) query_.reset();
  return status == SQLITE_ROW;
}

void BatchScan::fill() {
  const Nesting nesting(connection_.depth);
  table_.reset(model_->columns().size());
  ids_.clear();
  row_ = 0;
  for (Answers& each : answers_) each.first = each.end = 0;
  size_t id_bytes = 0;
  while (query_ && table_.rows() < batch_rows_ && table_.bytes() + id_bytes < kBatchBytes &&
         step()) {
    sqlite3_value* id = cell_of(query_, 0);
    if (const int type = sqlite3_value_type(id); type == SQLITE_INTEGER) {
      ids_.push_back({sqlite3_value_int64(id), nullptr});
    } else {
      ids_.push_back({0, copy_value(id)});
      id_bytes += 64 + (type == SQLITE_FLOAT ? 0 : sqlite3_value_bytes(id));
    }
    for (size_t column = 0; column < sources_.size(); ++column) {
      table_.add(column, sources_[column] < 0 ? nullptr : cell_of(query_, sources_[column]));
    }
    table_.end_row();
  }
  batch_rows_ = std::min(4 * batch_rows_, kMostBatchRows);
}

void BatchScan::next() {
  if (++row_ == table_.rows()) fill();
}

// An output that is wide takes the batch in parts.
const BatchScan::Answers& BatchScan::answers(dw_output output) {
  Answers& found = answers_[output];
  if (row_ < found.end) return found;
  const size_t room = std::max<size_t>(kBatchBytes / sizeof(double) / model_->width(output), 1);
  const size_t count = std::min(room, table_.rows() - row_);
  found.bad = connection_.predict(*model_, table_.view(row_, count), output, found.numbers);
  found.first = row_;
  found.end = row_ + count;
  return found;
}

const std::string* BatchScan::reason(const Answers& answers) const {
  const auto found = answers.bad.find(row_ - answers.first);
  return found == answers.bad.end() ? nullptr : &found->second;
}

void BatchScan::give_id(sqlite3_context* call) const {
  const Id& id = ids_[row_];
  id.other ? sqlite3_result_value(call, id.other.get()) : sqlite3_result_int64(call, id.integer);
}

void BatchScan::give_answer(sqlite3_context* call, dw_output answer, sqlite3_value* label) {
  const dw_output output = source_of(answer);
  const Answers& all = answers(output);
  if (const std::string* why = reason(all)) {
    if (connection_.bad_rows_are_null()) return sqlite3_result_null(call);
    const Id& id = ids_[row_];
    fail(ErrorKind::kBadRows, "id {}, {}",
         id.other ? quoted_text(bytes_of(id.other.get())) : std::to_string(id.integer), *why);
  }
  const double* numbers = all.numbers.data() + (row_ - all.first) * model_->width(output);
  if (answer == kProbability) return model_->give_probability(call, label, numbers);
  model_->give(call, output, numbers);
}

void BatchScan::give_reason(sqlite3_context* call) {
  if (const std::string* why = reason(answers(DW_OUTPUT_SCORE))) give_text(call, *why);
}

}  // namespace deepwood::sql
