// The scalar functions.
#include <array>
#include <exception>

#include "tools/sql/registration.h"
#include "tools/sql/statement.h"

namespace deepwood::sql {
namespace {

using Arguments = std::span<sqlite3_value*>;

struct Function {
  const char* name;
  int arity;  // -1: any
  void (*run)(sqlite3_context* call, Connection& connection, Arguments arguments);
};

struct Registered {
  const Function* function;
  std::shared_ptr<Connection> connection;
};

// SQLite drops what is attached to an argument after each row, unless that is a constant. What has
// a negative number it keeps to the end of the run, as its own JSON functions rely on.
constexpr int kStatementSlot = -0x776f6f64;
// SQLITE_RESULT_SUBTYPE, which SQLite asks for from 3.45 and ignores before.
constexpr int kMayGiveJson = 0x1000000;

Statement& statement_of(sqlite3_context* call, Connection& connection) {
  void* kept = sqlite3_get_auxdata(call, kStatementSlot);
  if (kept == nullptr) {
    sqlite3_set_auxdata(call, kStatementSlot, new Statement(connection), destroy<Statement>);
    kept = sqlite3_get_auxdata(call, kStatementSlot);
    if (kept == nullptr) throw std::bad_alloc();
  }
  return *static_cast<Statement*>(kept);
}

template <dw_output kAnswer>
void answer_row(sqlite3_context* call, Connection& connection, Arguments arguments) {
  constexpr size_t kFirstCell = kAnswer == kProbability ? 2 : 1;
  if (arguments.size() < kFirstCell) {
    fail(ErrorKind::kInvalidArgument, "it takes a model, {}and then the model's columns",
         kAnswer == kProbability ? "a label, " : "");
  }
  Statement& statement = statement_of(call, connection);
  OpenModel& model = *statement.model(arguments[0]).model;
  const double* answer =
      statement.predict(model, source_of(kAnswer), arguments.subspan(kFirstCell));
  if (answer == nullptr) return sqlite3_result_null(call);
  if (kAnswer == kProbability) return model.give_probability(call, arguments[1], answer);
  model.give(call, kAnswer, answer);
}

void give_handle(sqlite3_context* call, Connection& connection, Arguments arguments) {
  sqlite3_result_int64(call, statement_of(call, connection).handle(arguments[0]));
}

template <std::string (dw::Model::*kReport)() const>
void give_report(sqlite3_context* call, Connection& connection, Arguments arguments) {
  give_text(call, (statement_of(call, connection).model(arguments[0]).model->library().*kReport)());
}

void configure(sqlite3_context* call, Connection& connection, Arguments arguments) {
  const std::string_view name = bytes_of(arguments[0]);
  if (arguments.size() == 2) connection.set(name, arguments[1]);
  connection.give_setting(call, name);
}

constexpr std::array<Function, 12> kFunctions = {{
    {"deepwood_predict", -1, answer_row<DW_OUTPUT_SCORE>},
    {"deepwood_margin", -1, answer_row<DW_OUTPUT_MARGIN>},
    {"deepwood_label", -1, answer_row<DW_OUTPUT_LABEL>},
    {"deepwood_leaf", -1, answer_row<DW_OUTPUT_LEAF>},
    {"deepwood_per_tree", -1, answer_row<DW_OUTPUT_PER_TREE>},
    {"deepwood_shap", -1, answer_row<DW_OUTPUT_SHAP>},
    {"deepwood_probability", -1, answer_row<kProbability>},
    {"deepwood_open", 1, give_handle},
    {"deepwood_inspect", 1, give_report<&dw::Model::inspect_json>},
    {"deepwood_stats", 1, give_report<&dw::Model::stats_json>},
    {"deepwood_config", 1, configure},
    {"deepwood_config", 2, configure},
}};

void dispatch(sqlite3_context* call, int count, sqlite3_value** arguments) {
  const auto& [function, connection] = *static_cast<Registered*>(sqlite3_user_data(call));
  try {
    function->run(call, *connection, {arguments, static_cast<size_t>(count)});
  } catch (const std::bad_alloc&) {
    sqlite3_result_error_nomem(call);
  } catch (const QueryError& error) {
    sqlite3_result_error_code(call, error.status);
  } catch (const std::exception& error) {
    char* message = sqlite3_mprintf("%s: %s", function->name, error.what());
    sqlite3_result_error(call, message != nullptr ? message : error.what(), -1);
    sqlite3_free(message);
  }
}

}  // namespace

int register_functions(sqlite3* database, const std::shared_ptr<Connection>& connection) {
  for (const Function& function : kFunctions) {
    // Unless a function is deterministic, some versions let a CHECK constraint call it.
    const int flags = SQLITE_UTF8 | SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC | kMayGiveJson;
    const int status = sqlite3_create_function_v2(database, function.name, function.arity, flags,
                                                  new Registered{&function, connection}, dispatch,
                                                  nullptr, nullptr, destroy<Registered>);
    if (status != SQLITE_OK) return status;
  }
  return SQLITE_OK;
}

}  // namespace deepwood::sql
