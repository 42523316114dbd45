#include "src/engine/curve_run.h"

#include <algorithm>

#include "src/engine/chunk.h"

namespace deepwood {
namespace {

size_t key_row_bytes(const Schema& schema) {
  return std::max<size_t>(schema.slots.size(), 1) * key_size(schema);
}

size_t gathered_bytes(const Schema& schema, size_t rows) {
  return rows * (schema.raw_columns.size() * sizeof(double) + key_row_bytes(schema));
}

}  // namespace

void sort_along_curve(const Space& space, const Schema& schema, const KeyBlock& keys, size_t rows,
                      std::vector<CurvePlace>& order) {
  order.assign(rows, {});
  if (rows == 1) return;
  const size_t axes = space.curve_axes();
  for (uint32_t row = 0; row < rows; ++row) {
    order[row] = {curve_number(space.spot(point_of(space, schema, keys, row)), axes), row};
  }
  std::sort(order.begin(), order.end());
}

size_t CurveRun::memory_size(const WoodFile& file, size_t rows, Locator locator) {
  return gathered_bytes(file.schema(), rows) +
         (locator == Locator::kIndex ? BoxLocator::memory_size(file) : 0);
}

CurveRun::CurveRun(const CellStore& store, const BoxIndex& index, size_t capacity, Locator locator)
    : schema_(store.file.schema()), memory_(gathered_bytes(schema_, capacity)) {
  auto* raw = reinterpret_cast<double*>(memory_.data());
  keys_ = {raw + capacity * schema_.raw_columns.size(), key_row_bytes(schema_) / key_size(schema_),
           1, raw};
  if (locator == Locator::kIndex) locator_.emplace(store, index);
}

void CurveRun::load(const KeyBlock& chunk, std::span<const CurvePlace> rows, Descent& descent) {
  const size_t bytes = key_row_bytes(schema_);
  const size_t raws = schema_.raw_columns.size();
  for (rows_ = 0; rows_ < rows.size(); ++rows_) {
    const size_t row = rows[rows_].second;
    std::copy_n(static_cast<const std::byte*>(chunk.keys) + row * bytes, bytes,
                static_cast<std::byte*>(keys_.keys) + rows_ * bytes);
    std::copy_n(chunk.raw + row * raws, raws, keys_.raw + rows_ * raws);
  }
  if (locator_) starts_ = locator_->locate(keys_, descent.units());
}

void CurveRun::descend(Descent& descent, std::span<const TreeEntry> trees, size_t first) const {
  if (locator_) {
    descent.run_from(trees, keys_, starts_.subspan(first));
  } else {
    descent.run(trees, keys_, rows_);
  }
}

}  // namespace deepwood
