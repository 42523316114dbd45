#include <cstdlib>
#include <fstream>
#include <memory>

#include "io/base/module.h"
#include "io/base/size.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/serve/options.h"

namespace deepwood::cli {
namespace {

// Never on the command line, which every user of the host can read.
std::string read_token(const std::string& path) {
  const char* const variable = std::getenv("DEEPWOOD_TOKEN");
  if (path.empty() && variable == nullptr) return {};
  std::string line = path.empty() ? variable : "";
  if (!path.empty()) std::getline(std::ifstream(path), line);
  if (trimmed(line).empty()) {
    fail(ErrorKind::kInvalidArgument, "there is no token in {}",
         path.empty() ? "DEEPWOOD_TOKEN" : "the --token-file, or it cannot be read");
  }
  return std::string(trimmed(line));
}

void add_limit(Arguments& app, const std::string& name, const std::string& help, size_t& into) {
  app.value(name, "N", fmt::format("{} (default: {})", help, into),
            [&into](const std::string& text) { into = parse_count(text, INT32_MAX); });
}

void add_seconds(Arguments& app, const std::string& name, const std::string& help,
                 std::chrono::seconds& into, bool may_be_zero = false) {
  app.value(name, "SECONDS", fmt::format("{} (default: {})", help, into.count()),
            [&into, may_be_zero](const std::string& text) {
              into =
                  std::chrono::seconds(may_be_zero && text == "0" ? 0 : parse_count(text, 86400));
            });
}

void add_server_limits(Arguments& app, serve::ServerOptions& options) {
  app.heading("Limits");
  size_t& max_body = options.service.max_body;
  app.value("--max-body", "SIZE", fmt::format("Of a request (default: {})", format_size(max_body)),
            [&max_body](const std::string& text) {
              max_body = parse_size(text);
              if (max_body == 0 || max_body > size_t{1} << 30) {
                fail(ErrorKind::kInvalidArgument, "it must be more than 0, and at most 1G");
              }
            });
  add_limit(app, "--max-rows", "In a request", options.service.max_rows);
  add_limit(app, "--max-connections", "Open at once", options.max_connections);
  add_limit(app, "--max-queue", "Requests waiting for a thread", options.max_queue);
  add_seconds(app, "--idle-timeout", "For a client to start a request, to send it, and to read",
              options.idle_timeout);
  add_seconds(app, "--drain-timeout", "For requests to end after SIGTERM", options.drain_timeout);
}

}  // namespace

void add_serve(Arguments& program) {
  struct Command {
    serve::ServerOptions options;
    std::string token_file;
  };
  const auto command = std::make_shared<Command>();
  serve::ServerOptions& options = command->options;
  Arguments& app = program.command("serve", "Answer requests over HTTP");
  app.texts("MODEL", "PATH", "A .wood file, a URL, a folder, a repository or REPO::name@tag",
            options.service.locations);
  app.text("--host", "ADDRESS", "Where to listen; 0.0.0.0 is everywhere (default: 127.0.0.1)",
           options.host);
  app.value("--port", "N", "0 takes any free one (default: 8080)",
            [&options](const std::string& text) {
              options.port = text == "0" ? 0 : parse_count(text, UINT16_MAX);
            });
  app.text("--token-file", "FILE", "Holds the bearer token to ask for; or set DEEPWOOD_TOKEN",
           command->token_file);
  add_seconds(app, "--poll", "Between looks for changed models; 0: only on SIGHUP",
              options.poll_interval, true);
  app.flag("--publish", "Let other hosts open every version in those repositories",
           options.service.publishes);
  app.flag("--log-requests", "Log a line for each request", options.logs_requests);
  add_unknown(app, options.service.unknown);
  add_context(app, options.service.context);
  add_threads(app, options.service.context);
  add_server_limits(app, options);
  app.action(
      [command] {
        command->options.service.token = read_token(command->token_file);
        load_module<serve::Entry>("serve", "`deepwood serve`").run(command->options);
      },
      R"(Examples:
  deepwood serve model.wood
  curl localhost:8080/predict -d '{"age": 41, "city": "Oslo"}'
  deepwood serve models/ --host 0.0.0.0 --token-file token --memory 1G)");
}

}  // namespace deepwood::cli
