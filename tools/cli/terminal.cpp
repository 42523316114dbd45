#include "tools/cli/terminal.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <string>
#include <utility>

#include "src/rows/files/output_stream.h"
#include "src/rows/files/printable.h"

namespace deepwood::cli {
namespace {

constexpr std::chrono::milliseconds kRedrawInterval{200};
constexpr const char* kEraseLine = "\r\x1b[K";

}  // namespace

void print_output(std::string_view text) {
  constexpr size_t kBuffer = 4096;
  Budget budget(kBuffer);
  OutputStream out("-", kBuffer, budget);
  out.put(text);
  out.commit();
}

void print_message(std::string_view message) {
  std::fputs(fmt::format("deepwood: {}\n", printable(message)).c_str(), stderr);
}

ProgressBar::ProgressBar(std::string_view activity, bool wanted)
    : activity_(activity),
      enabled_(wanted && isatty(STDERR_FILENO) != 0),
      next_draw_(std::chrono::steady_clock::now() + kRedrawInterval) {}

void ProgressBar::show(std::optional<double> share, uint64_t rows) {
  if (!enabled_ || std::chrono::steady_clock::now() < next_draw_) return;
  next_draw_ = std::chrono::steady_clock::now() + kRedrawInterval;
  std::string line = fmt::format("{}{}", kEraseLine, activity_);
  if (share) {
    constexpr size_t kWidth = 30;
    const double done = std::clamp(*share, 0.0, 1.0);
    line += fmt::format(" [{:<{}}] {:3.0f}%", std::string(static_cast<size_t>(done * kWidth), '#'),
                        kWidth, done * 100);
  }
  if (rows > 0) line += fmt::format(" {} rows", rows);
  std::fputs(line.c_str(), stderr);
  drawn_ = true;
}

void ProgressBar::print_above(std::string_view message) {
  erase();
  print_message(message);
}

void ProgressBar::erase() {
  if (std::exchange(drawn_, false)) std::fputs(kEraseLine, stderr);
}

}  // namespace deepwood::cli
