#include "src/engine/chunk.h"

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "accel/leaves.h"
#include "io/base/aligned_buffer.h"
#include "io/base/vectors.h"

namespace deepwood {
namespace {

constexpr size_t kRun = FeatureProgram::kMaxRun;

// The head takes rows in runs that stay in the cache, however wide they are.
size_t head_rows(size_t capacity, size_t sums) {
  return sums <= 8 ? std::min(capacity, kRun) : std::clamp<size_t>(8 * kRun / sums, 1, capacity);
}

}  // namespace

// Where each array ends in a chunk's memory.
struct Chunk::Parts {
  Parts(const Schema& schema, size_t sum_count, size_t capacity, bool whole_tiles) {
    // Slots or sums a power of two apart would fight for the same sets of the cache.
    stride = whole_tiles ? capacity + 16 : std::max<size_t>(schema.slots.size(), 1);
    sum_stride = (whole_tiles ? capacity + 8 : capacity) * sizeof(double);
    size_t end = 0;
    const auto add = [&](size_t bytes) { return end = align_up(end + bytes, 64); };
    keys = add(stride * (whole_tiles ? schema.slots.size() : capacity) * key_size(schema) +
               kKeyPadding);
    raw = add(capacity * schema.raw_columns.size() * sizeof(double));
    sums = add(sum_count * sum_stride);
    bad = add(capacity);
    const size_t width = sum_count + schema.head.spare_columns;
    head = add(head_rows(capacity, width) * width * sizeof(double));
  }

  size_t stride, sum_stride, keys, raw, sums, bad, head;
};

size_t Chunk::memory_size(const Job& job, size_t capacity, bool whole_tiles) {
  const size_t scratch = job.features.scratch_size(job.binding, std::min(capacity, kRun));
  return Parts(job.schema, job.schema.sum_count(), capacity, whole_tiles).head +
         align_up(scratch, 64);
}

size_t Chunk::least_memory(const Schema& schema) {
  const size_t feature_scratch = 4096 + 32 * (schema.slots.size() + schema.raw_columns.size()) +
                                 16 * kMaxCounterParts * schema.counters.size();
  return Parts(schema, schema.sum_count(), 1, false).head + feature_scratch;
}

Chunk::Chunk(const Job& job, size_t capacity, bool whole_tiles, std::byte* memory)
    : job_(job), sum_count_(job.schema.sum_count()), capacity_(capacity) {
  const Parts parts(job.schema, sum_count_, capacity, whole_tiles);
  keys_ = {memory, whole_tiles ? 1 : parts.stride, whole_tiles ? parts.stride : 1,
           reinterpret_cast<double*>(memory + parts.keys)};
  sums_ = {memory + parts.raw, parts.sum_stride};
  bad_ = reinterpret_cast<uint8_t*>(memory + parts.sums);
  head_ = reinterpret_cast<double*>(memory + parts.bad);
  feature_scratch_ = memory + parts.head;
  // A tree that is one leaf is walked as a split, which looks at a key.
  if (job.schema.slots.empty()) std::memset(memory, 0, parts.keys);
}

void Chunk::load(size_t first, size_t count) {
  first_ = first;
  count_ = count;
  any_bad_ = false;
  for (size_t done = 0; done < count; done += kRun) {
    KeyBlock part = keys_;
    part.keys = static_cast<std::byte*>(part.keys) + done * part.row_stride * key_size(job_.schema);
    part.raw += done * job_.schema.raw_columns.size();
    const size_t rows = std::min(kRun, count - done);
    if (job_.features.run(job_.binding, job_.first_input + first + done, rows, part,
                          feature_scratch_, bad_ + done)) {
      if (!any_bad_) std::memset(bad_, 0, done);
      any_bad_ = true;
    } else if (any_bad_) {
      std::memset(bad_ + done, 0, rows);
    }
  }
  start_sums();
}

void Chunk::load_sums(size_t first, size_t count) {
  first_ = first;
  count_ = count;
  any_bad_ = false;
  start_sums();
}

void Chunk::start_sums() {
  // A kernel on whole tiles adds to whole registers of rows, and stray bits may be slow to add to.
  const size_t touched = keys_.slot_stride > 1 ? align_up(count_, 64) : count_;
  const double* offsets =
      job_.schema.offset == OffsetRule::kReplacesBase ? job_.request.offsets : nullptr;
  size_t sum = 0;
  for (const Forest& forest : job_.schema.forests) {
    with_real(forest.sum, [&]<class Real>(Real) {
      for (const double base : forest.base) {
        Real* column = sums_.column<Real>(sum);
        if (offsets == nullptr) {
          std::fill_n(column, touched, static_cast<Real>(base));
        } else {
          std::fill(column + count_, column + touched, 0);
          for (size_t r = 0; r < count_; ++r) {  // adding zero turns -0.0 into 0.0, as for a base
            column[r] = static_cast<Real>(offsets[(first_ + r) * sum_count_ + sum]) + Real{0};
          }
        }
        ++sum;
      }
    });
  }
}

void Chunk::answer(size_t first, size_t count) {
  const Request& request = job_.request;
  const Head& head = job_.schema.head;
  const size_t stride = sum_count_ + head.spare_columns;
  size_t sum = 0;
  for (const Forest& forest : job_.schema.forests) {
    with_real(forest.sum, [&]<class Real>(Real) {
      for (const size_t end = sum + forest.base.size(); sum < end; ++sum) {
        const Real* column = sums_.column<Real>(sum) + first;
        for (size_t r = 0; r < count; ++r) head_[r * stride + sum] = column[r];
      }
    });
  }
  first += first_;

  run_steps(head.to_margin, head.arithmetic, head_, count, sum_count_, stride);
  const size_t margins = width_after(head.to_margin, sum_count_);
  if (request.offsets != nullptr && job_.schema.offset == OffsetRule::kAdds) {
    for (size_t r = 0; r < count; ++r) {
      for (size_t c = 0; c < margins; ++c) {
        double& margin = head_[r * stride + c];
        margin = weighted(margin + request.offsets[(first + r) * margins + c], 1, head.arithmetic);
      }
    }
  }
  const bool labels = request.output == Output::kLabel;
  if (request.output == Output::kScore || labels) {
    run_steps(labels ? head.label_steps() : head.link, head.arithmetic, head_, count, margins,
              stride);
  }
  // A target's position is written over a column that it, or one before it, has read.
  for (size_t r = 0; labels && r < count; ++r) {
    decide(head.targets, head_ + r * stride, head_ + r * stride);
  }

  with_real(request.answer_type, [&]<class Real>(Real) {
    Real* out = static_cast<Real*>(request.answers) + first * job_.width;
    if (job_.width == stride) {
      std::copy_n(head_, count * stride, out);
      return;
    }
    for (size_t r = 0; r < count; ++r) out = std::copy_n(head_ + r * stride, job_.width, out);
  });
}

// A few sums at a time, so that the lines being read stay in the cache.
void Chunk::copy_sums() {
  constexpr size_t kTogether = 16;
  with_real(job_.request.answer_type, [&]<class Answer>(Answer) {
    const size_t width = sum_count_;
    const size_t rows = count_;
    const Sums sums = sums_;
    Answer* out = static_cast<Answer*>(job_.request.answers) + first_ * width;
    size_t end = 0;
    for (const Forest& forest : job_.schema.forests) {
      with_real(forest.sum, [&]<class Real>(Real) {
        if (width == 1) return void(std::copy_n(sums.column<Real>(0), rows, out));
        const auto copy = [&](size_t first, auto count) {
          for (size_t r = 0; r < rows; ++r) {
            for (size_t sum = first; sum < first + count; ++sum) {
              out[r * width + sum] = static_cast<Answer>(sums.column<Real>(sum)[r]);
            }
          }
        };
        size_t first = std::exchange(end, end + forest.base.size());
        for (; first + kTogether <= end; first += kTogether) copy(first, Constant<kTogether>());
        copy(first, end - first);
      });
    }
  });
}

void Chunk::finish() {
  const Head& head = job_.schema.head;
  const Output output = job_.request.output;
  const bool has_no_steps =
      head.to_margin.empty() && job_.request.offsets == nullptr &&
      (output == Output::kMargin || (output == Output::kScore && head.link.empty()));
  if (job_.sums_are_answers || has_no_steps) {
    copy_sums();
  } else if (comes_from_sums(output)) {
    const size_t step = head_rows(capacity_, sum_count_ + head.spare_columns);
    for (size_t done = 0; done < count_; done += step) answer(done, std::min(step, count_ - done));
  }
  for (size_t r = 0; any_bad_ && r < count_; ++r) {
    for (size_t c = 0; bad_[r] != 0 && c < job_.width; ++c) {
      job_.put(first_ + r, c, std::numeric_limits<double>::quiet_NaN());
    }
  }
}

}  // namespace deepwood
