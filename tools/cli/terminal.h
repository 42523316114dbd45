#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>

// What the program says on standard error.
namespace deepwood::cli {

// On standard output. Throws if it cannot be written.
void print_output(std::string_view text);

// One line, made safe for a terminal.
void print_message(std::string_view message);

// Shown only on a terminal, and only once a job has taken long enough to wonder about. It leaves no
// trace.
class ProgressBar {
 public:
  explicit ProgressBar(std::string_view activity, bool wanted = true);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;
  ~ProgressBar() { erase(); }

  void show(std::optional<double> share, uint64_t rows = 0);
  void print_above(std::string_view message);

 private:
  void erase();

  std::string_view activity_;
  bool enabled_;
  bool drawn_ = false;
  std::chrono::steady_clock::time_point next_draw_;
};

}  // namespace deepwood::cli
