#include "src/query/bounds.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "accel/leaves.h"
#include "io/base/share_out.h"
#include "src/engine/chunk.h"
#include "src/engine/head_limits.h"
#include "src/engine/working_memory.h"
#include "src/query/range_walk.h"

namespace deepwood {
namespace {

using Span = Boxes::Interval<double>;

// Trees that fit a cell each gain nothing from more rows than stay in the CPU's cache.
constexpr size_t kShallowChunk = 256;
constexpr size_t kDeepChunk = 16384;
constexpr size_t kWalksAtOnce = 4096;

Output bounded_output(const Model& model, Output output) {
  if (output != Output::kScore && output != Output::kMargin) {
    fail(ErrorKind::kInvalidArgument, "only scores and margins have bounds");
  }
  const Head& head = model.schema().head;
  if (!has_limits(head.to_margin) || (output == Output::kScore && !has_limits(head.link))) {
    fail(ErrorKind::kUnsupported, "bounds cannot follow this model's {}",
         has_limits(head.to_margin) ? "link; ask for its margin" : "way from sums to margins");
  }
  return output;
}

}  // namespace

// Rounded addition and multiplication are monotone. So adding each tree's least leaf, in the order
// and type of a prediction, gives a limit that needs no allowance for rounding.
class Bounds::Worker {
 public:
  static size_t memory_size(const Bounds& query, const Job& job, const RangeWalk::Size& size) {
    return query.program_.memory_size(job.binding, size.rows) +
           RangeWalk::memory_size(query.model_.store().file, size) +
           size.rows * job.schema.sum_count() * sizeof(Span) + HeadLimits::memory_size(job.schema);
  }

  Worker(const Bounds& query, const Job& job, const RangeWalk::Size& size)
      : query_(query),
        job_(job),
        group_(size.trees),
        width_(job.schema.sum_count()),
        destinations_(job.schema),
        boxes_(job.schema, size.rows),
        walk_(query.model_.store(), size),
        sums_(size.rows * width_),
        head_(job.schema) {}

  void run(size_t first, size_t count, const std::function<void()>& poll) {
    query_.program_.fill(job_.binding, query_.ranges_, job_.request.rows, first, count, boxes_);
    for (size_t row = 0; row < count; ++row) start(first + row, &sums_[row * width_]);
    std::span<const TreeEntry> rest = query_.model_.store().file.tables().trees;
    while (!rest.empty()) {
      const auto trees = rest.first(std::min(group_, rest.size()));
      walk_.run(trees, boxes_, count);
      for (size_t t = 0; t < trees.size(); ++t) add(trees[t], walk_.results(t), count);
      rest = rest.subspan(trees.size());
      poll();
    }
    for (size_t row = 0; row < count; ++row) {
      answer(first + row, &sums_[row * width_], boxes_.bad[row] != 0);
    }
  }

 private:
  void start(size_t row, Span* sums) const {
    const double* own =
        job_.schema.offset == OffsetRule::kReplacesBase ? job_.request.offsets : nullptr;
    size_t sum = 0;
    for (const Forest& forest : job_.schema.forests) {
      for (const double base : forest.base) {
        const double value =
            weighted(own != nullptr ? own[row * width_ + sum] : base, 1, forest.sum);
        sums[sum++] = {value, value};
      }
    }
  }

  void add(const TreeEntry& tree, const Span* found, size_t count) {
    const Destination to = destinations_.of(tree.role());
    const double weight = tree.weight;
    with_real(to.precision, [&]<class Real>(Real) {
      const auto plus = [&](double sum, double leaf) {
        return static_cast<Real>(sum) + static_cast<Real>(leaf) * static_cast<Real>(weight);
      };
      for (size_t row = 0; row < count; ++row) {
        for (Span& sum : std::span(&sums_[row * width_ + to.sum], to.width)) {
          const Span leaf = weight < 0 ? Span{found->high, found->low} : *found;
          sum = {plus(sum.low, leaf.low), plus(sum.high, leaf.high)};
          ++found;
        }
      }
    });
  }

  void answer(size_t row, const Span* sums, bool bad) {
    constexpr double kInfinity = std::numeric_limits<double>::infinity();
    for (size_t j = 0; j < width_; ++j) head_.set(j, sums[j].low, sums[j].high);
    const std::span<const Step> link = job_.schema.head.link;
    head_.run(link.first(query_.output_ == Output::kScore ? link.size() : 0), job_.request.offsets,
              row);
    for (size_t j = 0; j < job_.width / 2; ++j) {
      job_.put(row, 2 * j, bad ? std::nan("") : narrowed(head_.low(j), -kInfinity));
      job_.put(row, 2 * j + 1, bad ? std::nan("") : narrowed(head_.high(j), kInfinity));
    }
  }

  // A limit that has to fit a float is rounded outwards.
  double narrowed(double limit, double outwards) const {
    const auto near = static_cast<float>(limit);
    if (job_.request.answer_type == Precision::kFloat64 || (near - limit) * outwards >= 0) {
      return limit;
    }
    return near == limit ? near : std::nextafter(near, static_cast<float>(outwards));
  }

  const Bounds& query_;
  const Job& job_;
  size_t group_;
  size_t width_;
  Destinations destinations_;
  Boxes boxes_;
  RangeWalk walk_;
  std::vector<Span> sums_;  // row after row
  HeadLimits head_;
};

Bounds::Bounds(const Model& model, std::span<const Range> ranges, Output output)
    : model_(model),
      ranges_(ranges),
      output_(bounded_output(model, output)),
      program_(model, ranges) {}

void Bounds::run(const Rows& rows, const Request& request) const {
  if (std::holds_alternative<SparseMatrix>(rows.data) && !model_.schema().transforms.empty()) {
    fail(ErrorKind::kUnsupported, "bounds cannot follow a pipeline's steps on sparse rows");
  }
  const FeatureProgram::Binding binding = program_.features().bind(rows, request.rows);
  const Job job{model_.schema(), program_.features(), binding, request, rows.count, width()};
  if (rows.count == 0) return;
  model_.run_query("bounds", rows.count, [&] {
    const CellStore& store = model_.store();
    const std::span<const TreeEntry> trees = store.file.tables().trees;
    const auto least = least_walk_size<RangeWalk::Size>(store.file);
    size_t workers = std::min(store.context.threads.size(), (rows.count + 63) / 64);
    RangeWalk::Size size = least;
    size.rows = std::min((rows.count + workers - 1) / workers,
                         least.cells_per_tree > 4 ? kDeepChunk : kShallowChunk);
    if (request.chunk_rows > 0) size.rows = std::min(size.rows, request.chunk_rows);
    size.trees = std::clamp<size_t>(kWalksAtOnce / size.rows, 1, trees.size() + 1);
    size.staging = std::max(least.staging, std::min(128 * least.staging, size_t{1} << 20));
    const Reservation memory = fit_walk(store, "bounds", least, size, workers,
                                        [&](const RangeWalk::Size& tried, size_t count) {
                                          return count * Worker::memory_size(*this, job, tried);
                                        });

    std::vector<std::optional<Worker>> made(workers);
    const size_t chunks = (rows.count + size.rows - 1) / size.rows;
    share_out(store.context.threads, workers, chunks, [&](size_t number, size_t chunk) {
      if (!made[number]) made[number].emplace(*this, job, size);
      const size_t first = chunk * size.rows;
      made[number]->run(first, std::min(size.rows, rows.count - first), [&] {
        if (number == 0) job.poll();
      });
    });
  });
}

}  // namespace deepwood
