// The program that AWS Lambda runs; see docs/lambda-and-embedded.md.
#include <csignal>
#include <cstdlib>
#include <optional>

#include "io/base/error.h"
#include "io/base/size.h"
#include "src/rows/text.h"
#include "tools/lambda/events.h"
#include "tools/lambda/runtime_api.h"
#include "tools/serve/log.h"

namespace deepwood::lambda {
namespace {

std::optional<std::string> variable(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr) return std::nullopt;
  if (trimmed(value).empty()) fail(ErrorKind::kInvalidArgument, "{} is set, but empty", name);
  return std::string(trimmed(value));
}

serve::ServiceOptions options_from_environment() {
  serve::ServiceOptions options;
  options.long_lived = false;
  options.locations = {
      variable("DEEPWOOD_MODEL").value_or(variable("LAMBDA_TASK_ROOT").value_or("."))};
  options.token = variable("DEEPWOOD_TOKEN").value_or("");
  if (const auto memory = variable("DEEPWOOD_MEMORY")) {
    options.context.memory = parse_size(*memory);
  } else if (const auto megabytes = variable("AWS_LAMBDA_FUNCTION_MEMORY_SIZE")) {
    // The rest is for the program, and for an event and its result on their way.
    options.context.memory = parse_size(*megabytes + "M") / 8 * 5;
  }
  if (const auto unknown = variable("DEEPWOOD_UNKNOWN")) {
    if (*unknown != "error" && *unknown != "missing") {
      fail(ErrorKind::kInvalidArgument, "DEEPWOOD_UNKNOWN must be error or missing");
    }
    options.unknown = *unknown == "error" ? Unknown::kError : Unknown::kMissing;
  }
  return options;
}

class Function {
 public:
  Function() : options_(options_from_environment()) { service(); }

  Outcome handle(std::string_view event) {
    try {
      Outcome outcome = handle_event(service(), event);
      if (outcome.status < 500) return outcome;
      // The object may have been replaced since it was opened.
      service_.reset();
      return handle_event(service(), event);
    } catch (const std::exception& error) {
      serve::log(serve::Level::kError, "failed", {{"cause", error.what()}});
      return {500, true, "the model cannot be opened; the log has the cause"};
    }
  }

 private:
  serve::Service& service() {
    if (!service_) service_.emplace(options_, serve::models_at(options_.locations));
    if (!service_->registry().all().empty()) return *service_;
    service_.reset();
    fail(ErrorKind::kInvalidArgument, "there is no model; zip one, or set DEEPWOOD_MODEL");
  }

  serve::ServiceOptions options_;
  std::optional<serve::Service> service_;
};

[[noreturn]] void run() {
  const auto address = variable("AWS_LAMBDA_RUNTIME_API");
  if (!address) fail(ErrorKind::kInvalidArgument, "this program is for AWS Lambda to run");
  const RuntimeApi api(*address);
  std::optional<Function> function;
  try {
    function.emplace();
  } catch (const std::exception& error) {
    api.report_init_error(error.what());
    throw;
  }
  for (;;) {
    const Invocation invocation = api.next();
    const Outcome outcome = function->handle(invocation.event);
    if (outcome.is_error) {
      api.report_error(invocation,
                       outcome.status < 500 ? "Deepwood.BadRequest" : "Deepwood.Failure",
                       outcome.text);
    } else {
      api.respond(invocation, outcome.text);
    }
  }
}

}  // namespace
}  // namespace deepwood::lambda

int main() {
  using namespace deepwood;
  std::signal(SIGPIPE, SIG_IGN);
  try {
    lambda::run();
  } catch (const std::exception& error) {
    serve::log(serve::Level::kError, "stopped", {{"cause", error.what()}});
  }
  return EXIT_FAILURE;
}
