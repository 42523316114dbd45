#pragma once

#include <atomic>
#include <span>
#include <string_view>

#include "tools/serve/exchange.h"
#include "tools/serve/inference.h"
#include "tools/serve/metrics.h"
#include "tools/serve/options.h"
#include "tools/serve/publisher.h"
#include "tools/serve/registry.h"

namespace deepwood::serve {

// The endpoints, whatever carries requests to them. Thread-safe. Each exchange goes through
// `route`, then `answer` unless it is answered already, and then `finish`.
class Service {
 public:
  Service(ServiceOptions options, std::unique_ptr<ModelSource> source);

  // Needs no body, and never blocks. It answers all but requests for predictions and downloads.
  void route(Exchange& exchange);
  // Scores the requests in as few batches as it can. A download comes alone, and comes again for
  // each piece of its `rest`.
  void answer(std::span<Exchange* const> exchanges, Effort effort = Effort::kAny) const;
  // Names the model in the response, and counts it.
  void finish(Exchange& exchange);

  // From now on, checks of readiness fail.
  void begin_draining() { draining_ = true; }

  const ServiceOptions& options() const { return options_; }
  RequestMemory& request_memory() { return request_memory_; }
  Registry& registry() { return registry_; }
  ServerCounters& counters() { return counters_; }

 private:
  bool route_health(Exchange& exchange) const;
  void authorise(const HttpRequest& request) const;
  void route_download(Exchange& exchange, std::string_view path) const;
  void route_server(Exchange& exchange);
  void route_model(Exchange& exchange, std::string_view path) const;
  void route_plain(Exchange& exchange, std::string_view path) const;
  Registry::Shared find_model(std::string_view name) const;
  Registry::Shared choose_model(const HttpRequest& request) const;

  ServiceOptions options_;
  RequestMemory request_memory_;
  std::optional<Publisher> publisher_;
  Registry registry_;
  ServerCounters counters_;
  std::atomic<bool> draining_{false};
};

}  // namespace deepwood::serve
