#pragma once

#include <cstddef>
#include <cstdint>

#include "accel/kernel.h"
#include "src/engine/request.h"

namespace deepwood {

// One call to Model::predict.
struct Job {
  const Schema& schema;
  const FeatureProgram& features;
  const FeatureProgram::Binding& binding;
  const Request& request;
  size_t rows;
  size_t width;                   // of an answer
  size_t first_input = 0;         // the binding's row that is this job's row 0
  bool sums_are_answers = false;  // the schema is a TreeView's

  // Only on the calling thread.
  void poll() const {
    if (request.cancelled && request.cancelled()) fail(ErrorKind::kCancelled, "interrupted");
  }
  void put(size_t row, size_t column, double value) const {
    if (request.answer_type == Precision::kFloat32) {
      static_cast<float*>(request.answers)[row * width + column] = static_cast<float>(value);
    } else {
      static_cast<double*>(request.answers)[row * width + column] = value;
    }
  }
};

// Some of a job's rows, on their way from input to answers. One thread at a time.
class Chunk {
 public:
  // `whole_tiles` is as in Kernel::Needs.
  static size_t memory_size(const Job& job, size_t capacity, bool whole_tiles);
  // The most that a single row takes, whatever its form.
  static size_t least_memory(const Schema& schema);

  // `memory` is aligned to 64. With `whole_tiles` it is initialised, to anything: a kernel reads
  // the keys of rows that are not there, and ignores what they give.
  Chunk(const Job& job, size_t capacity, bool whole_tiles, std::byte* memory);

  // Makes the rows' keys, and starts their sums.
  void load(size_t first, size_t count);
  // Only starts their sums, for a device that makes the keys.
  void load_sums(size_t first, size_t count);
  const KeyBlock& keys() const { return keys_; }
  const Sums& sums() const { return sums_; }
  // Takes the sums through the head to the answers, if those come from sums, and blanks bad rows'.
  void finish();

 private:
  struct Parts;

  void start_sums();
  void copy_sums();
  void answer(size_t first, size_t count);

  const Job& job_;
  size_t sum_count_;
  size_t capacity_;
  KeyBlock keys_;
  Sums sums_;
  uint8_t* bad_;
  double* head_;
  std::byte* feature_scratch_;
  size_t first_ = 0;
  size_t count_ = 0;
  bool any_bad_ = false;
};

inline size_t key_size(const Schema& schema) { return schema.keys == Precision::kFloat32 ? 4 : 8; }

}  // namespace deepwood
