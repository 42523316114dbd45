#pragma once

#include <memory>

#include "tools/sql/connection.h"

// Each returns SQLite's status. What they register keeps `connection` alive.
namespace deepwood::sql {

int register_functions(sqlite3* database, const std::shared_ptr<Connection>& connection);
int register_batch_table(sqlite3* database, const std::shared_ptr<Connection>& connection);

}  // namespace deepwood::sql
