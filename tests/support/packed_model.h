// Random models through the packer and the engine.
#pragma once

#include <string>
#include <vector>

#include "src/api/pack.h"
#include "src/engine/model.h"
#include "tests/support/random_model.h"

namespace deepwood::test {

inline void pack(const RandomModel& model, const std::string& path,
                 const PackOptions& options = {}) {
  Packer packer(path, options);
  model.build(packer.builder());
  packer.commit();
}

inline Rows view(const std::vector<double>& rows, size_t columns) {
  const auto stride = static_cast<ptrdiff_t>(columns * sizeof(double));
  return {rows.size() / columns,
          Matrix{rows.data(), ValueType::kFloat64, columns, stride, sizeof(double)}};
}

inline std::vector<double> predict(const Model& model, const std::vector<double>& rows,
                                   Output output = Output::kMargin, size_t chunk_rows = 0) {
  const Rows input = view(rows, model.schema().columns.size());
  std::vector<double> answers(input.count * model.width(output));
  Request request;
  request.output = output;
  request.answers = answers.data();
  request.chunk_rows = chunk_rows;
  model.predict(input, request);
  return answers;
}

}  // namespace deepwood::test
