#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tools/sql/cell_table.h"
#include "tools/sql/connection.h"

namespace deepwood::sql {

// What the scalar functions keep during one run of a statement. It holds each model from its first
// use, so that all rows get the same one, and later rows find it without a system call.
class Statement {
 public:
  explicit Statement(Connection& connection) : connection_(connection) {}

  const Connection::Opened& model(sqlite3_value* given);
  // A number that stands for the model, to the end of the run at least.
  Connection::Handle handle(sqlite3_value* given);
  // One row's answer, valid until the next; or null, for a bad row that the settings let pass.
  const double* predict(OpenModel& model, dw_output output, std::span<sqlite3_value*> cells);

 private:
  using Held = std::map<std::string, Connection::Opened, std::less<>>;

  template <class Work>
  auto letting_go(const OpenModel* spared, const Work& work);
  bool encode(const OpenModel& model, std::span<sqlite3_value*> cells);

  Connection& connection_;
  Held locations_, blobs_, handles_;
  std::vector<double> row_, answer_;
  CellTable table_;
};

}  // namespace deepwood::sql
