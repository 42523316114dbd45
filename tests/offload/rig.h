// A packed random model, and ways to score it on the emulated GPU.
#pragma once

#include <algorithm>
#include <optional>

#include "tests/cuda/emulated_gpu.h"
#include "tests/support/packed_model.h"
#include "tests/support/recipes.h"
#include "tests/support/sandbox.h"

namespace deepwood::test {

struct Rig {
  explicit Rig(const ModelRecipe& recipe, size_t row_count = 700)
      : random(recipe), rows(random.make_rows(row_count)), expected(random.margins(rows)) {
    card.reset({});
    PackOptions options;
    options.block_size = 512;
    options.layout = recipe.seed % 2 == 0 ? Layout::kTrex : Layout::kBlockset;
    pack(random, path, options);
  }

  std::unique_ptr<Model> open(ContextOptions options) const {
    if (options.memory == 0) options.memory = size_t{2} << 30;
    if (options.threads == 0) options.threads = 3;
    options.driver = driver;
    return std::make_unique<Model>(std::make_shared<Context>(options), path);
  }

  Rows view() const { return test::view(rows, random.columns()); }

  EmulatedCard& card = EmulatedCard::instance();
  const DeviceModule* driver = &kEmulatedModule;
  Folder folder;
  std::string path = folder / "model.wood";
  Setting tuning{"DEEPWOOD_TUNING", (folder / "tuning").c_str()};
  RandomModel random;
  std::vector<double> rows;
  std::vector<double> expected;
};

inline std::vector<double> margins_of(const Model& model, const Rows& rows, Request request = {}) {
  std::vector<double> answers(rows.count * model.width(Output::kMargin));
  request.output = Output::kMargin;
  request.answers = answers.data();
  model.predict(rows, request);
  return answers;
}

inline Request in_chunks(size_t rows) {
  Request request;
  request.chunk_rows = rows;
  return request;
}

// The same numbers as `Real`, row after row, in memory that the caller provides.
template <class Real>
Rows copy_rows(const std::vector<double>& rows, size_t columns, std::byte* memory) {
  std::ranges::transform(rows, reinterpret_cast<Real*>(memory),
                         [](double value) { return static_cast<Real>(value); });
  const ValueType type = sizeof(Real) == 4 ? ValueType::kFloat32 : ValueType::kFloat64;
  return {
      rows.size() / columns,
      Matrix{memory, type, columns, static_cast<ptrdiff_t>(columns * sizeof(Real)), sizeof(Real)}};
}

}  // namespace deepwood::test
