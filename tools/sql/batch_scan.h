#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "tools/sql/cell_table.h"
#include "tools/sql/connection.h"

namespace deepwood::sql {

struct FreeValue {
  void operator()(sqlite3_value* value) const { sqlite3_value_free(value); }
};
using OwnedValue = std::unique_ptr<sqlite3_value, FreeValue>;
OwnedValue copy_value(sqlite3_value* value);

// Runs a query, and scores its rows a batch at a time. An output is computed only if it is read.
class BatchScan {
 public:
  // The query's first column is the row's id. If `id` is set, rows with another may be left out.
  // Starts at the first row.
  BatchScan(sqlite3* database, Connection& connection, sqlite3_value* model, std::string_view query,
            sqlite3_value* id);

  bool at_end() const { return row_ == table_.rows(); }
  void next();

  void give_id(sqlite3_context* call) const;
  // `label` counts only for kProbability.
  void give_answer(sqlite3_context* call, dw_output answer, sqlite3_value* label);
  // Why the row has no score; NULL if it has one.
  void give_reason(sqlite3_context* call);

 private:
  struct Id {
    int64_t integer = 0;
    OwnedValue other;
  };
  struct Answers {
    std::vector<double> numbers;
    Connection::BadRows bad;
    size_t first = 0, end = 0;  // the rows that they are for
  };

  void prepare(std::string_view query);
  bool wrap(std::string_view how, std::string_view condition);
  void narrow_to(sqlite3_value* id);
  void choose_columns();
  void fill();
  bool step();
  const Answers& answers(dw_output output);
  const std::string* reason(const Answers& answers) const;

  sqlite3* database_;
  Connection& connection_;
  std::shared_ptr<OpenModel> model_;
  Prepared query_;
  std::vector<int> sources_;  // for each of the model's columns, the query's; -1 if it is unused
  CellTable table_;
  std::vector<Id> ids_;
  std::array<Answers, kProbability> answers_;
  size_t row_ = 0;
  size_t batch_rows_;
};

}  // namespace deepwood::sql
