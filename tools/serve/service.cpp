#include "tools/serve/service.h"

#include <algorithm>
#include <boost/beast/core/detail/base64.hpp>
#include <utility>

#include "io/base/error.h"
#include "io/base/host.h"
#include "src/rows/text.h"
#include "tools/serve/json_text.h"
#include "tools/serve/metadata.h"

namespace deepwood::serve {
namespace {

ServiceOptions with_budget(ServiceOptions options) {
  if (options.context.memory == 0) options.context.memory = default_memory_budget();
  return options;
}

ContextOptions without(ContextOptions context, size_t bytes) {
  context.memory -= bytes;
  return context;
}

// Removes `prefix` from `text`, if it starts with that.
bool take_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

std::string take_segment(std::string_view& path) {
  const std::string_view segment = path.substr(0, path.find('/'));
  path.remove_prefix(segment.size());
  return url_unescaped(segment);
}

bool is_get(const HttpRequest& request) {
  return request.method == "GET" || request.method == "HEAD";
}

// If the method is another, it answers so.
bool allows(Exchange& exchange, std::string_view method) {
  if (method == "GET" ? is_get(exchange.request) : exchange.request.method == method) return true;
  exchange.refuse(405, fmt::format("this endpoint takes {}", method));
  exchange.response.headers.emplace_back("Allow", method);
  return false;
}

void reply(Exchange& exchange, std::string body) {
  exchange.response.status = 200;
  exchange.response.body = std::move(body);
}

void expect_rows(Exchange& exchange, Endpoint endpoint) {
  if (allows(exchange, "POST")) exchange.endpoint = endpoint;
}

[[noreturn]] void refuse_path() {
  throw Refusal(404, "there is no such endpoint; try POST /predict or GET /v2/models/NAME");
}

// The time that it takes tells nothing of how much matches.
bool is_secret(std::string_view given, std::string_view secret) {
  volatile unsigned difference = given.size() == secret.size() ? 0 : 1;
  for (size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ secret[i % secret.size()]);
  }
  return difference == 0;
}

constexpr std::string_view kDownloads = "/repository";

// Of HTTP's Basic scheme, whose user is ignored.
std::string basic_password(std::string_view credentials) {
  namespace base64 = boost::beast::detail::base64;
  std::string both(base64::decoded_size(credentials.size() + 3), '\0');
  both.resize(base64::decode(both.data(), credentials.data(), credentials.size()).first);
  const size_t colon = both.find(':');
  return colon == both.npos ? "" : both.substr(colon + 1);
}

}  // namespace

Service::Service(ServiceOptions options, std::unique_ptr<ModelSource> source) try
    : options_(with_budget(std::move(options))),
      request_memory_{.limit = options_.context.memory / 4},
      publisher_(options_.publishes ? std::optional(Publisher(options_.locations)) : std::nullopt),
      registry_(std::move(source), without(options_.context, request_memory_.limit),
                options_.long_lived) {
} catch (const Error& error) {
  if (error.kind() != ErrorKind::kBudget) throw;
  fail(ErrorKind::kBudget, "{}, and a third more for requests", error.what());
}

void Service::route(Exchange& exchange) {
  try {
    if (route_health(exchange)) return;
    authorise(exchange.request);
    std::string_view path = exchange.request.path();
    if (take_prefix(path, "/v2/models/")) return route_model(exchange, path);
    if (take_prefix(path, "/v1/models/")) return route_plain(exchange, path);
    if (take_prefix(path, kDownloads)) return route_download(exchange, path);
    route_server(exchange);
  } catch (const std::exception& error) {
    exchange.refuse(error);
  }
}

bool Service::route_health(Exchange& exchange) const {
  const std::string_view path = exchange.request.path();
  const bool of_life = path == "/v2/health/live";
  if (!of_life && path != "/v2/health/ready" && path != "/ping") return false;
  if (path != "/ping" && !allows(exchange, "GET")) return true;
  if (!of_life && draining_) throw Refusal(503, "the server is stopping");
  if (!of_life && registry_.all().empty()) throw Refusal(503, "there is no model to serve");
  reply(exchange, of_life ? R"({"live":true})" : R"({"ready":true})");
  return true;
}

void Service::authorise(const HttpRequest& request) const {
  if (options_.token.empty()) return;
  const std::string_view header = request.header("authorization");
  const size_t space = std::min(header.find(' '), header.size());
  const std::string scheme = folded(header.substr(0, space));
  const std::string_view credentials = trimmed(header.substr(space));
  // A URL, which is all that a remote model is opened by, can hold a password but not a token.
  if (scheme == "basic" && request.path().starts_with(kDownloads) &&
      is_secret(basic_password(credentials), options_.token)) {
    return;
  }
  if (scheme != "bearer" || !is_secret(credentials, options_.token)) {
    throw Refusal(401, "the request needs the header Authorization: Bearer, with the right token");
  }
}

void Service::route_download(Exchange& exchange, std::string_view path) const {
  if (!path.empty() && !take_prefix(path, "/")) refuse_path();
  if (!publisher_) throw Refusal(404, "nothing is published, since the server lacks --publish");
  if (allows(exchange, "GET")) exchange.download = url_unescaped(path);
}

void Service::route_server(Exchange& exchange) {
  const std::string_view path = exchange.request.path();
  if (path == "/predict" || path == "/invocations" || (path == "/" && !is_get(exchange.request))) {
    exchange.model = choose_model(exchange.request);
    expect_rows(exchange, path == "/invocations" ? Endpoint::kSageMaker : Endpoint::kPlain);
  } else if (path == "/" || path == "/v2" || path == "/v2/") {
    if (allows(exchange, "GET")) reply(exchange, server_metadata());
  } else if (path == "/v2/repository/index") {
    reply(exchange, model_index(registry_.all()));
  } else if (path == "/v1/models") {
    std::string names = R"({"models":[)";
    for (const auto& model : registry_.all()) add_json_item(names, json_string(model->name()));
    if (allows(exchange, "GET")) reply(exchange, names + "]}");
  } else if (path == "/metrics") {
    if (!allows(exchange, "GET")) return;
    exchange.response.content_type = "text/plain; version=0.0.4; charset=utf-8";
    reply(exchange, metrics_text(registry_, counters_, request_memory_));
  } else {
    refuse_path();
  }
}

void Service::route_model(Exchange& exchange, std::string_view path) const {
  exchange.model = find_model(take_segment(path));
  const ServedModel& model = *exchange.model;
  if (take_prefix(path, "/versions/")) {
    // Clients of Triton often ask for version 1 when they mean the only one.
    const std::string version = take_segment(path);
    if (version != "1" && version != model.hash()) {
      throw Refusal(404, fmt::format("the version being served is {}, not {}", model.hash(),
                                     quoted_text(version)));
    }
  }
  if (path == "/infer") return expect_rows(exchange, Endpoint::kOpenInference);
  if (!path.empty() && path != "/ready" && path != "/config") refuse_path();
  if (!allows(exchange, "GET")) return;
  reply(exchange, path.empty() ? model_metadata(model)
                  : path == "/config"
                      ? model_configuration(model, options_.max_rows)
                      : fmt::format(R"({{"name":{},"ready":true}})", json_string(model.name())));
}

void Service::route_plain(Exchange& exchange, std::string_view path) const {
  constexpr std::string_view kVerb = ":predict";
  const bool predicts = path.ends_with(kVerb);
  exchange.model = find_model(url_unescaped(path.substr(0, path.size() - predicts * kVerb.size())));
  if (predicts) return expect_rows(exchange, Endpoint::kPlain);
  if (allows(exchange, "GET")) reply(exchange, model_metadata(*exchange.model));
}

Registry::Shared Service::find_model(std::string_view name) const {
  if (Registry::Shared model = registry_.find(name)) return model;
  throw Refusal(404,
                fmt::format("there is no model {}; GET /v1/models lists them", quoted_text(name)));
}

Registry::Shared Service::choose_model(const HttpRequest& request) const {
  for (const auto& [name, value] : request.query()) {
    if (name == "model") return find_model(value);
  }
  std::vector<Registry::Shared> models = registry_.all();
  if (models.empty()) throw Refusal(503, "there is no model to serve");
  if (models.size() > 1) throw Refusal(400, "there are several models; add ?model=NAME");
  return std::move(models.front());
}

void Service::answer(std::span<Exchange* const> exchanges, Effort effort) const {
  Exchange& first = *exchanges.front();
  if (!first.download || !publisher_) return answer_together(exchanges, options_, effort);
  try {
    first.is_answered() ? Publisher::read_on(first) : publisher_->answer(first, *first.download);
  } catch (const std::exception& error) {
    first.refuse(error);
  }
}

void Service::finish(Exchange& exchange) {
  ++counters_.responses.at(exchange.response.status);
  if (!exchange.model) return;
  exchange.response.headers.emplace_back("Deepwood-Model-Hash", exchange.model->hash());
  if (!exchange.endpoint) return;
  ModelCounters& counters = exchange.model->counters();
  counters.latencies.add(exchange.seconds());
  if (exchange.response.status != 200) ++counters.failures;
}

}  // namespace deepwood::serve
