#include "tools/serve/batch.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>

#include "src/rows/cells.h"

namespace deepwood::serve {
namespace {

// A larger call gains nothing from company.
constexpr size_t kMostRowsToMerge = 256;

bool can_merge(const Call& a, const Call& b) {
  if (&a.model != &b.model || std::max(a.rows.count, b.rows.count) > kMostRowsToMerge ||
      a.rows.data.index() != b.rows.data.index() ||
      !std::ranges::equal(a.answers, b.answers, {}, &Answer::output, &Answer::output)) {
    return false;
  }
  if (const auto* matrix = std::get_if<Matrix>(&a.rows.data)) {
    return matrix->type == std::get<Matrix>(b.rows.data).type;
  }
  return std::ranges::equal(a.columns, b.columns, [](const ColumnView& x, const ColumnView& y) {
    return x.type == y.type && x.holds_codes == y.holds_codes;
  });
}

// The rows of several calls, one after another.
class MergedRows {
 public:
  explicit MergedRows(std::span<Call* const> calls) : rows_(calls.front()->rows) {
    if (calls.size() == 1) return;
    for (const Call* call : calls.subspan(1)) rows_.count += call->rows.count;
    if (auto* matrix = std::get_if<Matrix>(&rows_.data)) {
      matrix->data = join(calls, matrix->row_stride, [](const Call& call) {
        const auto& own = std::get<Matrix>(call.rows.data);
        return std::pair(own.data, own.row_stride);
      });
      return;
    }
    columns_ = calls.front()->columns;
    for (size_t i = 0; i < columns_.size(); ++i) {
      static_assert(sizeof(TextSpan) == sizeof(std::string_view));
      ColumnView& view = columns_[i];
      view.stride = is_text(view.type) ? sizeof(TextSpan) : number_size(view.type);
      view.data = join(calls, view.stride, [i](const Call& call) {
        return std::pair(call.columns[i].data, call.columns[i].stride);
      });
    }
    rows_.data = Table{columns_};
  }

  const Rows& get() const { return rows_; }

 private:
  // `place` gives the start and the stride of a call's items, which have `size` bytes each.
  template <class Place>
  const void* join(std::span<Call* const> calls, size_t size, Place place) {
    auto* const joined = static_cast<std::byte*>(arena_.allocate(rows_.count * size));
    std::byte* next = joined;
    for (const Call* call : calls) {
      const auto [data, stride] = place(*call);
      for (size_t row = 0; row < call->rows.count; ++row, next += size) {
        std::memcpy(next, static_cast<const std::byte*>(data) + row * stride, size);
      }
    }
    return joined;
  }

  Rows rows_;
  std::vector<ColumnView> columns_;
  std::pmr::monotonic_buffer_resource arena_;
};

// The first bad row of each call in a batch.
class BatchFaults {
 public:
  explicit BatchFaults(std::span<Call* const> calls) : calls_(calls) {}

  // Thread-safe.
  void add(size_t row, std::string_view reason) {
    auto call = calls_.begin();
    for (; row >= (*call)->rows.count; ++call) row -= (*call)->rows.count;
    const std::lock_guard lock(mutex_);
    const auto [fault, added] = faults_.try_emplace(*call, row, reason);
    if (!added && row < fault->second.first) fault->second = {row, std::string(reason)};
  }

  void refuse() const {
    for (const auto& [call, fault] : faults_) {
      const auto& [row, reason] = fault;
      call->exchange.refuse(400, call->csv ? call->csv->describe(row, reason)
                                           : std::string(BadRow(row, reason).what()));
    }
  }

 private:
  std::span<Call* const> calls_;
  std::mutex mutex_;
  std::map<Call*, std::pair<size_t, std::string>> faults_;
};

void score_batch(std::span<Call* const> calls, std::optional<Unknown> unknown) {
  const Call& first = *calls.front();
  const MergedRows rows(calls);
  BatchFaults faults(calls);
  Request request;
  request.rows.unknown = unknown;
  request.rows.on_bad_row = [&](size_t row, std::string_view reason) { faults.add(row, reason); };
  for (size_t i = 0; i < first.answers.size(); ++i) {
    const Answer& answer = first.answers[i];
    std::vector<std::byte> merged(calls.size() > 1 ? rows.get().count * answer.row_bytes() : 0);
    request.output = answer.output->output;
    request.answer_type = answer.output->shape.type;
    request.answers = merged.empty() ? answer.values.data() : merged.data();
    first.model.engine().predict(rows.get(), request);
    if (merged.empty()) continue;
    auto next = merged.begin();
    for (Call* call : calls) {
      const std::span<std::byte> values = call->answers[i].values;
      next = std::ranges::copy_n(next, std::ssize(values), values.begin()).in;
    }
  }
  faults.refuse();
  first.model.counters().rows += rows.get().count;
  ++first.model.counters().batches;
}

}  // namespace

void score_calls(std::span<Call*> calls, std::optional<Unknown> unknown) {
  while (!calls.empty()) {
    const Call& first = *calls.front();
    const auto end = std::partition(calls.begin() + 1, calls.end(),
                                    [&](const Call* call) { return can_merge(first, *call); });
    const std::span<Call*> batch(calls.begin(), end);
    calls = calls.subspan(batch.size());
    try {
      score_batch(batch, unknown);
    } catch (const std::exception& error) {
      batch.front()->exchange.refuse(error);
      for (Call* call : batch.subspan(1)) call->exchange.response = first.exchange.response;
    }
  }
}

}  // namespace deepwood::serve
