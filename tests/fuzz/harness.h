// What the fuzzers share. An Error is a good outcome; any other exception is a finding.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "io/base/descriptor.h"
#include "io/base/error.h"
#include "src/engine/model.h"
#include "src/query/shap.h"

namespace deepwood::fuzz {

inline constexpr size_t kMemory = size_t{32} << 20;

// A path that reads these bytes, for as long as this lives.
class InputFile {
 public:
  explicit InputFile(std::span<const uint8_t> bytes) : file_(memfd_create("input", 0)) {
    if (write(file_.get(), bytes.data(), bytes.size()) != std::ssize(bytes)) std::abort();
  }
  std::string path() const { return fmt::format("/proc/self/fd/{}", file_.get()); }

 private:
  Descriptor file_;
};

inline std::shared_ptr<Context> make_context(size_t memory = kMemory) {
  return std::make_shared<Context>(ContextOptions{memory, 1, IoMode::kBuffered});
}

// Asks for every output, for one row and for a batch. Only damage is passed on.
inline void exercise(const Model& model) {
  constexpr size_t kRows = 70;
  constexpr size_t kMostNumbers = size_t{1} << 20;
  constexpr std::array<double, 11> kValues = {0, 1, -0.7, 2, 3, NAN, 0.4, 7, -1e30, 1e9, 5};
  const size_t columns = model.schema().columns.size();
  if (columns * kRows > kMostNumbers) return;
  std::vector<double> values(columns * kRows);
  for (size_t i = 0; i < values.size(); ++i) values[i] = kValues[(i + i / 13) % kValues.size()];
  const Matrix matrix{values.data(), ValueType::kFloat64, columns,
                      static_cast<ptrdiff_t>(columns * sizeof(double)), sizeof(double)};
  const Shap shap(model);
  Request request;
  request.rows.on_bad_row = [](size_t, std::string_view) {};
  for (const Output output : {Output::kScore, Output::kMargin, Output::kLabel, Output::kLeaf,
                              Output::kPerTree, Output::kShap}) {
    try {
      if (model.width(output) * kRows > kMostNumbers) continue;
      std::vector<double> answers(model.width(output) * kRows + 1);
      request.output = output;
      request.answers = answers.data();
      shap.predict({1, matrix}, request);
      // Only a long stream makes every kernel worth preparing.
      request.rows_to_come = size_t{1} << 30;
      shap.predict({kRows, matrix}, request);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::kDamaged) throw;
    }
  }
}

}  // namespace deepwood::fuzz
