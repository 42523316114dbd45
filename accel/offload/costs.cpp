#include "accel/offload/costs.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <sstream>

#include "io/atomic_file.h"
#include "io/base/environment.h"
#include "io/base/error.h"

namespace deepwood {
namespace {

using TermField = std::pair<std::string_view, double DeviceTerms::*>;
constexpr std::array<TermField, 8> kTermFields = {{
    {"open_seconds", &DeviceTerms::open_seconds},
    {"load_seconds_per_split", &DeviceTerms::load_seconds_per_split},
    {"call_seconds", &DeviceTerms::call_seconds},
    {"upload_rate", &DeviceTerms::upload_rate},
    {"download_rate", &DeviceTerms::download_rate},
    {"step_seconds", &DeviceTerms::step_seconds},
    {"kernel_factor", &DeviceTerms::kernel_factor},
    {"cpu_factor", &DeviceTerms::cpu_factor},
}};

double chunks_in(const Demand& demand, size_t rows) {
  return std::ceil(static_cast<double>(rows) / static_cast<double>(demand.rows_at_once(rows)));
}

}  // namespace

size_t Demand::rows_at_once(size_t rows) const {
  const bool repeats = chunk_upload_bytes > 0 || chunk_host_seconds > 0;
  const size_t least = repeats ? chunk_rows : std::max<size_t>(chunk_rows / 8, 1);
  return std::clamp((rows + 4 * feeders - 1) / (4 * feeders), least, chunk_rows);
}

double device_seconds(const DeviceTerms& terms, const Demand& demand, size_t rows) {
  const auto count = static_cast<double>(rows);
  const double chunks = chunks_in(demand, rows);
  const double upload =
      (count * demand.upload_bytes + chunks * demand.chunk_upload_bytes) / terms.upload_rate;
  const double kernel = count * demand.kernel_seconds;
  const double download = count * demand.download_bytes / terms.download_rate;
  const double host = count * demand.host_seconds + chunks * demand.chunk_host_seconds;
  const double slowest = std::max(
      {upload, kernel, download, host / std::min(static_cast<double>(demand.feeders), chunks)});
  // One chunk goes through every stage, and the rest follow at the pace of the slowest.
  return terms.call_seconds + (upload + kernel + download + host + slowest * (chunks - 1)) / chunks;
}

SharedWork share_work(const DeviceTerms& terms, const Demand& demand, size_t rows,
                      double cpu_seconds, size_t threads) {
  SharedWork best{.seconds = std::numeric_limits<double>::infinity()};
  if (rows < 4 * demand.rows_at_once(rows)) return best;
  Demand fewer = demand;
  for (fewer.feeders = 1; fewer.feeders < threads && fewer.feeders <= demand.feeders;
       ++fewer.feeders) {
    const double cpu_rate =
        static_cast<double>(threads - fewer.feeders) / static_cast<double>(threads) / cpu_seconds;
    const double rate = cpu_rate + 1 / device_seconds(terms, fewer, rows);
    // The two never end quite together.
    if (1.1 / rate < best.seconds) best = {fewer.feeders, cpu_rate / rate, 1.1 / rate};
  }
  return best;
}

std::string tuning_path() {
  if (std::string path = environment_value("DEEPWOOD_TUNING"); !path.empty()) return path;
  if (const std::string path = environment_value("XDG_CONFIG_HOME"); !path.empty()) {
    return path + "/deepwood/tuning";
  }
  const std::string home = environment_value("HOME");
  return home.empty() ? "" : home + "/.config/deepwood/tuning";
}

Tuning read_tuning(const std::string& path) {
  Tuning tuning;
  std::ifstream file(path);
  std::string line;
  for (size_t number = 1; std::getline(file, line); ++number) {
    std::istringstream words(line);
    words.imbue(std::locale::classic());
    std::string device;
    std::string term;
    double value = 0;
    if (!(words >> device) || device.starts_with('#')) continue;
    words >> term >> value;
    const auto* field = std::ranges::find(kTermFields, term, &TermField::first);
    if (!words || words >> term || field == kTermFields.end() || value <= 0) {
      fail(ErrorKind::kIo,
           "{}, line {}: expected a device, a term and a positive number; delete the file, or run "
           "`deepwood tune` again",
           path, number);
    }
    tuning[device].*field->second = value;
  }
  return tuning;
}

void write_tuning(const std::string& path, const Tuning& tuning) {
  std::string text = "# Written by `deepwood tune`. `auto` may use the devices named here.\n";
  for (const auto& [device, terms] : tuning) {
    for (const auto& [term, field] : kTermFields) {
      text += fmt::format("{} {} {}\n", device, term, terms.*field);
    }
  }
  std::error_code reported_below;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), reported_below);
  AtomicFile file(path);
  file.append(std::as_bytes(std::span(text)));
  file.commit();
}

}  // namespace deepwood
