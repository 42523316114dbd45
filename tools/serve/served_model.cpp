#include "tools/serve/served_model.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

#include "io/fetcher.h"
#include "io/memory_source.h"
#include "src/api/predict_file.h"

namespace deepwood::serve {
namespace {

std::vector<NamedOutput> outputs_of(const Model& model) {
  std::vector<NamedOutput> outputs;
  const auto add = [&](std::string_view name, std::string_view tensor, Output output) {
    outputs.push_back({name, tensor, output, shape_of(model, output)});
  };
  add("score", "output__0", Output::kScore);
  add("margin", "margin", Output::kMargin);
  if (!model.schema().head.targets.empty()) add("label", "label", Output::kLabel);
  add("leaf", "leaf", Output::kLeaf);
  add("per-tree", "per-tree", Output::kPerTree);
  return outputs;
}

}  // namespace

ServedModel::ServedModel(std::string name, const std::shared_ptr<Context>& context,
                         std::unique_ptr<BlockSource> source, bool copies,
                         std::shared_ptr<ModelCounters> counters, const std::function<void()>& poll)
    : name_(std::move(name)),
      copy_{context, {}, {}},
      engine_(context, copies ? copy(std::move(source), poll) : std::move(source)),
      hash_(engine_.summary().id),
      columns_(engine_.schema()),
      outputs_(outputs_of(engine_)),
      counters_(std::move(counters)) {}

std::unique_ptr<BlockSource> ServedModel::copy(std::unique_ptr<BlockSource> source,
                                               const std::function<void()>& poll) {
  const size_t size = source->size();
  const size_t piece = std::clamp<size_t>(align_up(size / 64, kReadAlignment), 16 << 10, 1 << 20);
  const size_t staging_size = 8 * Fetcher::least_staging(piece);
  Budget& budget = copy_.context->budget;
  copy_.memory = budget.reserve(size, "a copy of the model");
  copy_.bytes = AlignedBuffer::mapped(size);
  const Reservation reading = budget.reserve(staging_size, "reading the model");
  const AlignedBuffer staging = AlignedBuffer::mapped(staging_size);

  std::vector<Extent> pieces;
  for (size_t offset = 0; offset < size; offset += piece) {
    pieces.push_back({offset, static_cast<uint32_t>(std::min(piece, size - offset)),
                      static_cast<uint32_t>(pieces.size())});
  }
  ReadCounters reads;
  Fetcher(*source, staging.span(), reads)
      .fetch(pieces, [&](uint32_t index, std::span<const std::byte> bytes) {
        poll();
        std::memcpy(copy_.bytes.data() + index * piece, bytes.data(), bytes.size());
      });
  return open_memory_source(copy_.bytes.span(), source->name());
}

void ServedModel::warm_up(const std::function<void()>& poll) const {
  const double missing = std::nan("");
  std::vector<double> answers(outputs_.front().shape.width);
  Request request;
  request.answers = answers.data();
  request.rows.on_bad_row = [](size_t, std::string_view) {};
  request.rows_to_come = size_t{1} << 30;
  request.cancelled = [&] { return poll(), false; };
  const Matrix row{&missing, ValueType::kFloat64, engine_.schema().columns.size(), 0, 0};
  engine_.predict({1, row}, request);
}

void ServedModel::note_seconds(double seconds) const {
  // Any call may wait for a source, or stop to build a kernel, which takes a large model seconds.
  constexpr size_t kLargestQuickFile = size_t{8} << 20;
  constexpr double kLongestQuickRequest = 100e-6;
  const bool quick =
      copied_bytes() > 0 && copied_bytes() <= kLargestQuickFile && seconds <= kLongestQuickRequest;
  if (quick != is_quick()) quick_.store(quick, std::memory_order_relaxed);
}

}  // namespace deepwood::serve
