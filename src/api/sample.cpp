#include "src/api/sample.h"

#include <algorithm>
#include <random>

#include "index/key.h"
#include "io/base/aligned_buffer.h"
#include "src/rows/feature_program.h"

namespace deepwood {
namespace {

template <class Key>
void key_row(const Schema& schema, const FeatureProgram& features,
             const FeatureProgram::Binding& binding, size_t row, KeyedRow& out) {
  std::vector<Key> keys(schema.slots.size());
  out.raw.resize(schema.raw_columns.size());
  const AlignedBuffer scratch(features.scratch_size(binding, 1));
  uint8_t bad = 0;
  features.run(binding, row, 1, {keys.data(), keys.size(), 1, out.raw.data()}, scratch.data(),
               &bad);
  out.keys.resize(keys.size());
  std::ranges::transform(keys, out.keys.begin(), [](Key key) {
    return key == kMissingKey<Key> ? kMissingKey<int64_t> : key;
  });
}

}  // namespace

Sample take_sample(const Schema& schema, const SampleSource& source, Budget& budget) {
  const size_t row_bytes =
      8 * (schema.slots.size() + schema.raw_columns.size()) + 2 * sizeof(KeyedRow);
  const size_t capacity = std::clamp<size_t>(budget.limit() / 8 / row_bytes, 1, 16384);
  const FeatureProgram features(schema);
  Sample sample{budget.reserve(capacity * row_bytes + features.memory_size(), "the sample"), {}};
  const auto key = schema.keys == Precision::kFloat32 ? key_row<int32_t> : key_row<int64_t>;
  const RowOptions options;
  std::mt19937_64 random(1);
  size_t seen = 0;
  source(schema, [&](const Rows& rows) {
    const FeatureProgram::Binding binding = features.bind(rows, options);
    for (size_t row = 0; row < rows.count; ++row, ++seen) {
      const size_t place = seen < capacity ? seen : random() % (seen + 1);
      if (place >= capacity) continue;
      if (place == sample.rows.size()) sample.rows.emplace_back();
      key(schema, features, binding, row, sample.rows[place]);
    }
  });
  if (seen == 0) fail(ErrorKind::kBadRows, "the sample has no rows");
  // Any run of them is then a fair share, even if the file was sorted.
  for (size_t i = sample.rows.size(); i > 1; --i) {
    std::swap(sample.rows[i - 1], sample.rows[random() % i]);
  }
  return sample;
}

}  // namespace deepwood
