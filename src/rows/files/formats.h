#pragma once

#include <algorithm>
#include <cstddef>
#include <memory>
#include <span>

#include "src/rows/files/input_window.h"
#include "src/rows/files/records.h"
#include "src/rows/files/row_reader.h"

// The reader of each format. The window is at the start of the file, past any byte-order mark, and
// BatchLimits::memory is what is left after it.
namespace deepwood {

std::unique_ptr<RowReader> open_csv(std::unique_ptr<InputWindow> input, const ReadSetting& setting);
std::unique_ptr<RowReader> open_npy(std::unique_ptr<InputWindow> input, const ReadSetting& setting);
std::unique_ptr<RowReader> open_libsvm(std::unique_ptr<InputWindow> input,
                                       const ReadSetting& setting);

// Whether a file that starts with these lines is LibSVM.
bool looks_like_libsvm(std::span<const Record> lines);

// The rows of a batch, if each takes the reader `row_bytes` of `memory`.
inline size_t rows_that_fit(const BatchLimits& limits, size_t memory, size_t row_bytes) {
  return std::clamp<size_t>(memory / (row_bytes + limits.bytes_per_row), 1, limits.most_rows);
}

}  // namespace deepwood
