#include "src/engine/offload_tune.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "src/engine/offload_model.h"

namespace deepwood {
namespace {

constexpr double kSecondsEachSize = 0.05;
constexpr double kInstant = 1e-9;  // stands for a time too short to measure

double time_once(const Model& model, Rows rows, size_t count, std::vector<double>& margins) {
  rows.count = count;
  Request request;
  request.output = Output::kMargin;
  request.answers = margins.data();
  request.rows.on_bad_row = [](size_t, std::string_view) {};
  request.rows_to_come = size_t{1} << 40;  // so that the CPU builds its best kernel at once
  Stopwatch watch;
  model.predict(rows, request);
  return watch.lap();
}

}  // namespace

std::vector<size_t> tuning_sizes(size_t rows) {
  std::vector<size_t> sizes;
  for (size_t size = 1; size < rows; size *= 10) sizes.push_back(size);
  sizes.push_back(rows);
  return sizes;
}

Timings time_model(const Model& model, const Rows& rows) {
  Timings timings;
  timings.margins.resize(rows.count * model.width(Output::kMargin));
  for (const size_t size : tuning_sizes(rows.count)) {
    time_once(model, rows, size, timings.margins);
    std::vector<double> times;
    for (double spent = 0; spent < kSecondsEachSize || times.size() < 3; spent += times.back()) {
      times.push_back(time_once(model, rows, size, timings.margins));
    }
    const auto median = times.begin() + std::ssize(times) / 2;
    std::ranges::nth_element(times, median);
    timings.seconds.push_back(*median);
  }
  return timings;
}

DeviceTerms measure_device(const Model& model, const Rows& rows, const Timings& cpu,
                           Timings& timings) {
  timings = time_model(model, rows);
  OffloadStats before = model.stats().offload;
  const double wall = time_once(model, rows, rows.count, timings.margins);
  OffloadStats after = model.stats().offload;

  const auto differs = std::ranges::mismatch(timings.margins, cpu.margins, [](double a, double b) {
    return std::bit_cast<uint64_t>(a) == std::bit_cast<uint64_t>(b) ||
           (std::isnan(a) && std::isnan(b));
  });
  if (differs.in1 != timings.margins.end()) {
    fail(ErrorKind::kIo, "{} gives the margin {} for row {}, where the CPU gives {}",
         after.hardware, *differs.in1,
         (differs.in1 - timings.margins.begin()) / model.width(Output::kMargin), *differs.in2);
  }

  // Lanes wait for one another, which their own clocks count too.
  const auto per_row = [&](Stage stage) {
    return std::max(std::min(after.work[stage] - before.work[stage], wall), kInstant) /
           static_cast<double>(rows.count);
  };
  const Demand& demand = after.demand;
  const std::span<const TreeEntry> trees = model.store().file.tables().trees;
  const double streamed =
      demand.chunk_upload_bytes / static_cast<double>(std::min(demand.chunk_rows, rows.count));
  const double old_factor = model.context().devices.candidates().begin()->second.kernel_factor;
  DeviceTerms terms;
  terms.open_seconds = std::max(after.work[Stage::kOpen], kInstant);
  terms.load_seconds_per_split = after.work[Stage::kLoad] / count_splits(trees);
  terms.call_seconds = timings.seconds.front();
  terms.upload_rate = std::max(demand.upload_bytes + streamed, 1.0) / per_row(Stage::kUpload);
  terms.download_rate = std::max(demand.download_bytes, 1.0) / per_row(Stage::kDownload);
  terms.step_seconds = per_row(Stage::kKernel) / steps_per_row(trees);
  if (demand.kernel_seconds > 0) {
    terms.kernel_factor = per_row(Stage::kKernel) / demand.kernel_seconds * old_factor;
  }
  terms.cpu_factor = cpu.seconds.back() / CpuForecast(model.store()).seconds(rows.count);
  return terms;
}

}  // namespace deepwood
