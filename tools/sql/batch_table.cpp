// deepwood_batch, the table-valued function.
#include <array>
#include <exception>
#include <optional>

#include "tools/sql/batch_scan.h"
#include "tools/sql/registration.h"

namespace deepwood::sql {
namespace {

// Arguments fill the hidden columns from the first. The other outputs are hidden too, so that
// `SELECT *` does not compute them.
constexpr const char* kDeclaration =
    "CREATE TABLE x(model HIDDEN, query HIDDEN, of_label HIDDEN, id, reason HIDDEN, score, "
    "margin HIDDEN, label HIDDEN, leaf HIDDEN, per_tree HIDDEN, shap HIDDEN, probability HIDDEN)";
// From kScoreColumn on, they follow dw_output.
enum { kModelColumn, kQueryColumn, kOfLabelColumn, kIdColumn, kReasonColumn, kScoreColumn };
constexpr int kArgumentCount = kIdColumn;

struct BatchTable : sqlite3_vtab {
  sqlite3* database;
  Connection* connection;
};

struct BatchCursor : sqlite3_vtab_cursor {
  std::optional<BatchScan> scan;
  std::array<OwnedValue, kArgumentCount> arguments;
  int64_t position = 0;
  bool by_id = false;
};

int report(sqlite3_vtab* table, const char* message, int status = SQLITE_ERROR) {
  sqlite3_free(table->zErrMsg);
  table->zErrMsg = sqlite3_mprintf("deepwood_batch: %s", message);
  return status;
}

template <class Work>
int with_cursor(sqlite3_vtab_cursor* cursor, const Work& work) {
  try {
    work(*static_cast<BatchCursor*>(cursor));
    return SQLITE_OK;
  } catch (const std::bad_alloc&) {
    return SQLITE_NOMEM;
  } catch (const QueryError& error) {
    return report(cursor->pVtab, error.what(), error.status);
  } catch (const std::exception& error) {
    return report(cursor->pVtab, error.what());
  }
}

int connect_table(sqlite3* database, void* shared, int, const char* const*, sqlite3_vtab** table,
                  char**) {
  int status = sqlite3_declare_vtab(database, kDeclaration);
  if (status == SQLITE_OK) status = sqlite3_vtab_config(database, SQLITE_VTAB_DIRECTONLY);
  if (status != SQLITE_OK) return status;
  Connection* connection = static_cast<std::shared_ptr<Connection>*>(shared)->get();
  *table = new (std::nothrow) BatchTable{{}, database, connection};
  return *table != nullptr ? SQLITE_OK : SQLITE_NOMEM;
}

// The constraint that gives one id, as in a correlated subquery or an outer join, where each scan
// would otherwise run the whole query; or -1.
int find_id_constraint(sqlite3_index_info* plan) {
  if (sqlite3_libversion_number() < 3'038'000) return -1;  // which cannot tell IN from =
  for (int i = 0; i < plan->nConstraint; ++i) {
    const auto& constraint = plan->aConstraint[i];
    if (constraint.iColumn == kIdColumn && constraint.op == SQLITE_INDEX_CONSTRAINT_EQ &&
        constraint.usable != 0 && sqlite3_vtab_in(plan, i, -1) == 0 &&
        sqlite3_stricmp(sqlite3_vtab_collation(plan, i), "BINARY") == 0) {
      return i;
    }
  }
  return -1;
}

int plan_scan(sqlite3_vtab*, sqlite3_index_info* plan) {
  int count = 0;
  for (int column = 0; column < kArgumentCount; ++column) {
    bool given = false;
    int usable = -1;
    for (int i = plan->nConstraint; i-- > 0;) {
      const auto& constraint = plan->aConstraint[i];
      if (constraint.iColumn != column || constraint.op != SQLITE_INDEX_CONSTRAINT_EQ) continue;
      given = true;
      if (constraint.usable != 0) usable = i;
    }
    if (!given) break;
    if (usable < 0) return SQLITE_CONSTRAINT;
    plan->aConstraintUsage[usable].argvIndex = ++count;
    plan->aConstraintUsage[usable].omit = 1;
  }
  // So dear that a join scans it once, in the outer loop, and looks the other tables up by its id.
  plan->estimatedCost = 1e15;
  plan->estimatedRows = 1000;
  if (const int id = find_id_constraint(plan); id >= 0) {
    plan->aConstraintUsage[id].argvIndex = count + 1;
    plan->idxNum = 1;
    plan->estimatedCost *= 0.75;
  }
  return SQLITE_OK;
}

int start_scan(sqlite3_vtab_cursor* base, int by_id, const char*, int count,
               sqlite3_value** arguments) {
  return with_cursor(base, [&](BatchCursor& cursor) {
    cursor.scan.reset();
    cursor.by_id = by_id != 0;
    count -= by_id;
    if (count <= kQueryColumn) {
      fail(ErrorKind::kInvalidArgument, "it takes a model and the text of a query");
    }
    for (int column = kQueryColumn; column < kArgumentCount; ++column) {
      cursor.arguments[column] = column < count ? copy_value(arguments[column]) : nullptr;
    }
    const auto& table = *static_cast<BatchTable*>(cursor.pVtab);
    cursor.position = 0;
    cursor.scan.emplace(table.database, *table.connection, arguments[kModelColumn],
                        bytes_of(arguments[kQueryColumn]),
                        cursor.by_id ? arguments[count] : nullptr);
  });
}

int read_column(sqlite3_vtab_cursor* base, sqlite3_context* call, int column) {
  return with_cursor(base, [&](BatchCursor& cursor) {
    if (column < kArgumentCount) {
      if (cursor.arguments[column]) sqlite3_result_value(call, cursor.arguments[column].get());
      return;
    }
    if (column == kIdColumn) return cursor.scan->give_id(call);
    if (column == kReasonColumn) return cursor.scan->give_reason(call);
    const dw_output answer = column - kScoreColumn;
    if (answer == kProbability && !cursor.arguments[kOfLabelColumn]) {
      fail(ErrorKind::kInvalidArgument, "`probability` needs a label, as the third argument");
    }
    cursor.scan->give_answer(call, answer, cursor.arguments[kOfLabelColumn].get());
  });
}

constexpr sqlite3_module describe_module() {
  sqlite3_module module{};
  // Without xCreate, no database can hold such a table.
  module.xConnect = connect_table;
  module.xBestIndex = plan_scan;
  module.xDisconnect = [](sqlite3_vtab* table) {
    delete static_cast<BatchTable*>(table);
    return SQLITE_OK;
  };
  module.xOpen = [](sqlite3_vtab*, sqlite3_vtab_cursor** cursor) {
    *cursor = new (std::nothrow) BatchCursor{};
    return *cursor != nullptr ? SQLITE_OK : SQLITE_NOMEM;
  };
  module.xClose = [](sqlite3_vtab_cursor* cursor) {
    delete static_cast<BatchCursor*>(cursor);
    return SQLITE_OK;
  };
  module.xFilter = start_scan;
  module.xNext = [](sqlite3_vtab_cursor* base) {
    return with_cursor(base, [](BatchCursor& cursor) {
      ++cursor.position;
      cursor.scan->next();
    });
  };
  module.xEof = [](sqlite3_vtab_cursor* base) -> int {
    const auto& scan = static_cast<BatchCursor*>(base)->scan;
    return !scan || scan->at_end();
  };
  module.xColumn = read_column;
  module.xRowid = [](sqlite3_vtab_cursor* base, sqlite3_int64* rowid) {
    return with_cursor(base, [rowid](const BatchCursor& cursor) {
      if (cursor.by_id) {
        fail(ErrorKind::kUnsupported,
             "rows that are looked up by id have no rowid, which a RIGHT or FULL JOIN needs too; "
             "put the call in WITH ... AS MATERIALIZED");
      }
      *rowid = cursor.position + 1;
    });
  };
  return module;
}

constexpr sqlite3_module kBatchModule = describe_module();

}  // namespace

int register_batch_table(sqlite3* database, const std::shared_ptr<Connection>& connection) {
  return sqlite3_create_module_v2(database, "deepwood_batch", &kBatchModule,
                                  new std::shared_ptr<Connection>(connection),
                                  destroy<std::shared_ptr<Connection>>);
}

}  // namespace deepwood::sql
