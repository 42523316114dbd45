#include "tools/serve/metrics.h"

#include <unistd.h>

#include <algorithm>
#include <fstream>

#include "src/rows/files/printable.h"
#include "tools/serve/exchange.h"
#include "tools/serve/registry.h"

namespace deepwood::serve {
namespace {

std::string metric_label(std::string_view key, std::string_view value) {
  std::string text = fmt::format("{}=\"", key);
  for (const char c : printable(value)) {
    if (c == '"' || c == '\\') text += '\\';
    text += c;
  }
  return text + '"';
}

class Exposition {
 public:
  // A name that ends in _total is a counter's.
  void begin(std::string_view name, std::string_view help, std::string_view type = "gauge") {
    name_ = name;
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name, help,
                         name.ends_with("_total") ? "counter" : type);
  }
  void add(std::string_view labels, double value, std::string_view suffix = "") {
    text_ += labels.empty() ? fmt::format("{}{} {}\n", name_, suffix, value)
                            : fmt::format("{}{}{{{}}} {}\n", name_, suffix, labels, value);
  }
  void single(std::string_view name, std::string_view help, double value) {
    begin(name, help);
    add("", value);
  }
  std::string finish() { return std::move(text_); }

 private:
  std::string_view name_;
  std::string text_;
};

struct Observed {
  const ServedModel& model;
  const ModelCounters& counters;
  Stats stats;
  std::string label;
};

void add_latencies(Exposition& out, const Observed& each) {
  const Latencies& latencies = each.counters.latencies;
  uint64_t count = 0;
  for (size_t i = 0; i < latencies.counts.size(); ++i) {
    count += latencies.counts[i];
    const bool last = i == Latencies::kBounds.size();
    const std::string bound = last ? "+Inf" : fmt::format("{}", Latencies::kBounds[i]);
    out.add(fmt::format("{},le=\"{}\"", each.label, bound), count, "_bucket");
  }
  out.add(each.label, static_cast<double>(latencies.nanoseconds) * 1e-9, "_sum");
  out.add(each.label, count, "_count");
}

void add_unseen(Exposition& out, const Observed& each) {
  const std::vector<Column>& columns = each.model.engine().schema().columns;
  for (size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].coding == Coding::kNumber && each.stats.unseen[i] == 0) continue;
    const std::string name = columns[i].name.empty() ? std::to_string(i) : columns[i].name;
    out.add(each.label + ',' + metric_label("column", name), each.stats.unseen[i]);
  }
}

void add_models(Exposition& out, std::span<const Observed> models) {
  out.begin("deepwood_model_info", "The version of each model that is being served.");
  for (const Observed& each : models) {
    out.add(each.label + ',' + metric_label("hash", each.model.hash()), 1);
  }
  out.begin("deepwood_request_seconds", "From a request's first byte to its response.",
            "histogram");
  for (const Observed& each : models) add_latencies(out, each);
  const auto counted = [&](std::string_view name, std::string_view help,
                           Count ModelCounters::*count) {
    out.begin(name, help);
    for (const Observed& each : models) out.add(each.label, each.counters.*count);
  };
  counted("deepwood_failed_requests_total", "Requests for predictions that got an error.",
          &ModelCounters::failures);
  counted("deepwood_rows_total", "Rows scored.", &ModelCounters::rows);
  counted("deepwood_batches_total", "Batches scored, each of one request or more.",
          &ModelCounters::batches);
  counted("deepwood_loads_total", "Versions taken up.", &ModelCounters::loads);
  counted("deepwood_refused_loads_total", "Versions that could not be served.",
          &ModelCounters::refusals);
  const auto stated = [&](std::string_view name, std::string_view help, uint64_t Stats::*count) {
    out.begin(name, help);
    for (const Observed& each : models) out.add(each.label, each.stats.*count);
  };
  stated("deepwood_reads_total", "Reads of this version's file.", &Stats::reads);
  stated("deepwood_read_bytes_total", "Bytes in those reads.", &Stats::bytes_read);
  stated("deepwood_cache_hits_total", "Cells found in the cache.", &Stats::cache_hits);
  out.begin("deepwood_unseen_categories_total", "Values that training never saw.");
  for (const Observed& each : models) add_unseen(out, each);
}

}  // namespace

void Latencies::add(double seconds) {
  ++counts[std::ranges::lower_bound(kBounds, seconds) - kBounds.begin()];
  nanoseconds += static_cast<uint64_t>(seconds * 1e9);
}

std::string metrics_text(const Registry& registry, const ServerCounters& counters,
                         const RequestMemory& requests) {
  const std::vector<Registry::Shared> models = registry.all();
  std::vector<Observed> observed;
  observed.reserve(models.size());
  for (const Registry::Shared& model : models) {
    observed.push_back(
        {*model, model->counters(), model->engine().stats(), metric_label("model", model->name())});
  }
  Exposition out;
  add_models(out, observed);
  out.begin("deepwood_responses_total", "Responses from every endpoint.");
  for (size_t status = 0; status < counters.responses.size(); ++status) {
    const uint64_t count = counters.responses[status];
    if (count > 0) out.add(fmt::format("code=\"{}\"", status), count);
  }
  out.single("deepwood_connections", "Open connections.", counters.connections);
  out.single("deepwood_queued_requests", "Requests waiting for a thread.", counters.queued);
  const Budget& budget = registry.context().budget;
  out.single("deepwood_memory_limit_bytes", "The budget.", budget.limit() + requests.limit);
  out.single("deepwood_model_memory_bytes", "What models and their cache hold.", budget.used());
  out.single("deepwood_request_memory_bytes", "What requests in progress hold.", requests.used);
  if (size_t pages = 0; std::ifstream("/proc/self/statm") >> pages >> pages) {
    out.single("process_resident_memory_bytes", "The resident set.", pages * getpagesize());
  }
  return out.finish();
}

}  // namespace deepwood::serve
