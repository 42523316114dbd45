#include <algorithm>
#include <memory>

#include "src/engine/offload_tune.h"
#include "src/rows/files/row_reader.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/device_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

constexpr size_t kLeastTuningRows = 10'000;  // fewer show a device's latency, and not its rates
constexpr size_t kMostTuningRows = 1'000'000;

struct TuneCommand {
  std::string model;
  std::string rows;
  ContextOptions context;
  ReadOptions read;
  bool allow_untried = false;

  void run() const;
  std::unique_ptr<Model> open(const std::string& device) const;
  // What became of the device, in a line. Its terms go to `tuning` if `auto` may use it.
  std::string try_device(const std::string& name, const Rows& sample,
                         std::vector<std::pair<std::string, Timings>>& timed, Tuning& tuning) const;
};

std::string format_seconds(double seconds) {
  if (seconds < 1e-3) return fmt::format("{:.1f} us", seconds * 1e6);
  return seconds < 1 ? fmt::format("{:.1f} ms", seconds * 1e3) : fmt::format("{:.2f} s", seconds);
}

std::string table_of(size_t rows, const std::vector<std::pair<std::string, Timings>>& timed) {
  std::string table = fmt::format("{:>9}", "rows");
  for (const auto& [name, timings] : timed) table += fmt::format("{:>12}", name);
  table += "  fastest\n";
  const std::vector<size_t> sizes = tuning_sizes(rows);
  for (size_t i = 0; i < sizes.size(); ++i) {
    table += fmt::format("{:>9}", sizes[i]);
    const auto seconds = [i](const auto& device) { return device.second.seconds[i]; };
    for (const auto& device : timed)
      table += fmt::format("{:>12}", format_seconds(seconds(device)));
    table += fmt::format("  {}\n", std::ranges::min_element(timed, {}, seconds)->first);
  }
  return table;
}

std::unique_ptr<Model> TuneCommand::open(const std::string& device) const {
  ContextOptions options = context;
  options.device = device;
  return std::make_unique<Model>(std::make_shared<Context>(options), model);
}

std::string TuneCommand::try_device(const std::string& name, const Rows& sample,
                                    std::vector<std::pair<std::string, Timings>>& timed,
                                    Tuning& tuning) const {
  try {
    const Standing standing = device_module(name).standing;
    const std::unique_ptr<Model> opened = open(name);
    Timings timings;
    const DeviceTerms terms = measure_device(*opened, sample, timed.front().second, timings);
    timed.emplace_back(name, Timings{timings.seconds, {}});
    OffloadStats stats = opened->stats().offload;
    const bool allowed =
        standing == Standing::kTried || (standing == Standing::kUntried && allow_untried);
    if (allowed) tuning[name] = terms;
    return fmt::format("{}, kernel {}, model {}; the CPU's bits on every row; first use {}; {}",
                       stats.hardware, stats.kernel, stats.placement,
                       format_seconds(stats.work[Stage::kOpen] + stats.work[Stage::kLoad]),
                       allowed
                           ? "`auto` may use it"
                           : "its driver is untried on hardware, so `auto` needs --allow-untried");
  } catch (const Error& error) {
    return fmt::format("not used: {}", error.what());
  }
}

void TuneCommand::run() const {
  const std::string path = tuning_path();
  if (path.empty()) fail(ErrorKind::kIo, "there is no home folder; set DEEPWOOD_TUNING to a file");
  const std::unique_ptr<Model> on_cpu = open("cpu");
  // The rows are a sample, which `--memory` does not cover.
  Context reading({.device = "cpu"});
  const BatchLimits limits{.memory = reading.budget.limit() / 8, .most_rows = kMostTuningRows};
  const ReadSetting setting{on_cpu->schema(), reading.budget, reading.threads, read, limits};
  const auto reader = open_rows(rows, setting);
  BadRows bad(true);
  const Rows sample = reader->next(bad).rows;
  if (sample.count < kLeastTuningRows) {
    fail(ErrorKind::kBadRows, "{} gives {} rows at once, but tuning needs at least {}", rows,
         sample.count, kLeastTuningRows);
  }

  std::vector<std::pair<std::string, Timings>> timed;
  timed.emplace_back("cpu", time_model(*on_cpu, sample));
  Tuning tuning;
  std::string report;
  for (const std::string name : {"cuda", "fpga"}) {
    report += fmt::format("{}: {}\n", name, try_device(name, sample, timed, tuning));
  }
  write_tuning(path, tuning);
  print_output(fmt::format("{}\n{}Saved in {}\n", table_of(sample.count, timed), report, path));
}

}  // namespace

void add_tune(Arguments& program) {
  const auto command = std::make_shared<TuneCommand>();
  Arguments& app = program.command("tune", "Time the CPU and each device, for `--device auto`");
  app.text("MODEL", "FILE", "A .wood file", command->model);
  app.text("ROWS", "FILE", "Typical rows; a million show a device at its best", command->rows);
  app.flag("--allow-untried", "Let `auto` use a device whose driver has not run on hardware before",
           command->allow_untried);
  add_context(app, command->context);
  add_threads(app, command->context);
  add_device_memory(app, command->context);
  add_reading(app, command->read);
  app.action([command] { command->run(); }, R"(Example:
  deepwood tune model.wood rows.npy)");
}

}  // namespace deepwood::cli
