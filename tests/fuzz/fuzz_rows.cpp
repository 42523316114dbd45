// Any bytes, as a file of rows for a small model. The input's length picks the options.
#include <utility>

#include "io/base/aligned_buffer.h"
#include "src/rows/feature_program.h"
#include "src/rows/files/row_reader.h"
#include "tests/fuzz/harness.h"

namespace deepwood {
namespace {

Schema make_schema(bool named, Coding coding) {
  Schema schema;
  for (const char* name : {"size", "age", "colour"}) {
    const auto number = static_cast<uint32_t>(schema.columns.size());
    schema.columns.emplace_back().name = named ? name : "";
    Slot& slot = schema.slots.emplace_back();
    slot.source = slot.feature = number;
    slot.rounding = Precision::kFloat32;
  }
  Column& colour = schema.columns.back();
  colour.coding = coding;
  if (coding == Coding::kNames) colour.names = {"blue", "green", "grey", "red"};
  if (coding == Coding::kValues) colour.values = {1, 2.5, 7};
  schema.slots.back().kind = SlotKind::kCategory;
  return schema;
}

// Touches every byte that the batch points to.
void decode(const FeatureProgram& program, const RowBatch& batch, const ReadOptions& options) {
  RowOptions row_options;
  row_options.on_bad_row = [](size_t, std::string_view) {};
  const auto binding = program.bind(batch.rows, row_options);
  const AlignedBuffer scratch(program.scratch_size(binding, 1));
  std::array<int32_t, 3> keys{};
  for (size_t row = 0; row < batch.rows.count; ++row) {
    uint8_t bad = 0;
    program.run(binding, row, 1, {keys.data(), keys.size(), 1, nullptr}, scratch.data(), &bad);
    if (!options.keep.empty()) {
      const std::string_view kept = batch.kept[row * batch.kept_stride];
      if (std::string(kept) != kept) std::abort();
    }
  }
}

void read_all(std::span<const uint8_t> bytes) {
  size_t choices = bytes.size();
  const auto choose = [&](size_t count) { return std::exchange(choices, choices / count) % count; };
  ReadOptions options;
  const bool named = choose(2) == 0;
  const bool small_batches = choose(2) == 0;
  if (choose(3) == 2) options.keep = {"id"};
  const Schema schema = make_schema(named, choose(2) ? Coding::kNames : Coding(choose(4)));
  const FeatureProgram program(schema);
  Budget budget(fuzz::kMemory);
  ThreadPool threads(1);
  BatchLimits limits;
  limits.memory = least_reader_memory(schema, 0);
  limits.most_rows = small_batches ? 3 : SIZE_MAX;
  const ReadSetting setting{schema, budget, threads, options, limits};

  const fuzz::InputFile input(bytes);
  const auto reader = open_rows(input.path(), setting);
  for (BadRows bad(true);; bad.clear()) {
    const RowBatch batch = reader->next(bad);
    if (batch.rows.count == 0) return;
    if (batch.rows.count > reader->capacity()) std::abort();
    for (const auto& [row, reason] : bad.reasons()) reader->describe(row, reason);
    decode(program, batch, options);
  }
}

}  // namespace
}  // namespace deepwood

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    deepwood::read_all({data, size});
  } catch (const deepwood::Error& error) {
    if (error.kind() == deepwood::ErrorKind::kIo) throw;
  }
  return 0;
}
