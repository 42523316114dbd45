#include "tools/sql/overlap.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>
#include <vector>

namespace deepwood::sql {
namespace {

// The root page and the database of each table or index that `statement` opens with that opcode.
std::set<std::pair<int, int>> opened_by(sqlite3* database, sqlite3_stmt* statement,
                                        std::string_view opcode) {
  const char* text = sqlite3_sql(statement);
  sqlite3_stmt* made = nullptr;
  sqlite3_prepare_v2(database, ("EXPLAIN " + std::string(text != nullptr ? text : "")).c_str(), -1,
                     &made, nullptr);
  const Prepared program(made);
  std::set<std::pair<int, int>> trees;
  while (program && sqlite3_step(made) == SQLITE_ROW) {
    if (bytes_of(sqlite3_column_value(made, 1)) != opcode) continue;
    trees.emplace(sqlite3_column_int(made, 3), sqlite3_column_int(made, 4));
  }
  return trees;
}

}  // namespace

bool is_being_written(sqlite3* database, sqlite3_stmt* query) {
  std::vector<sqlite3_stmt*> writers;
  for (sqlite3_stmt* each = nullptr; (each = sqlite3_next_stmt(database, each)) != nullptr;) {
    if (sqlite3_stmt_busy(each) != 0 && sqlite3_stmt_readonly(each) == 0) writers.push_back(each);
  }
  return std::ranges::any_of(writers, [&](sqlite3_stmt* writer) {
    const auto written = opened_by(database, writer, "OpenWrite");
    return std::ranges::any_of(opened_by(database, query, "OpenRead"),
                               [&](const auto& tree) { return written.contains(tree); });
  });
}

}  // namespace deepwood::sql
