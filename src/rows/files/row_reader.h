#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "io/base/budget.h"
#include "io/base/thread_pool.h"
#include "layout/model/schema.h"
#include "src/rows/files/bad_rows.h"
#include "src/rows/rows.h"

namespace deepwood {

enum class RowFormat : uint8_t { kAuto, kCsv, kLibsvm };
enum class HeaderRule : uint8_t { kAuto, kYes, kNo, kSkip /* and match by position */ };
// What a categorical column of a CSV file holds.
enum class CategoryForm : uint8_t { kAuto, kValues, kCodes };

// What the user says about a file of rows. All but the columns to take can be left to the reader.
struct ReadOptions {
  RowFormat format = RowFormat::kAuto;
  char delimiter = '\0';
  char decimal_mark = '\0';
  HeaderRule header = HeaderRule::kAuto;
  CategoryForm categories = CategoryForm::kAuto;
  std::optional<unsigned> index_base;  // of LibSVM
  std::vector<std::string> keep;       // columns to carry through as text
  std::vector<std::string> offsets;    // columns that hold a row's offsets
  // Something that the user should know. Called on the thread that reads.
  std::function<void(const std::string&)> on_notice;
};

struct BatchLimits {
  size_t memory = 0;  // for the reader's buffers and `bytes_per_row`; one row is always allowed
  size_t bytes_per_row = 0;  // what the caller holds for each row of a batch
  size_t most_rows = SIZE_MAX;
  size_t enough_rows = SIZE_MAX;  // a batch this large ends wherever that is cheapest
};

// What a reader works for and with. All of it must outlive the reader.
struct ReadSetting {
  const Schema& schema;
  Budget& budget;
  ThreadPool& threads;
  const ReadOptions& options;
  BatchLimits limits;

  void notify(const std::string& notice) const {
    if (options.on_notice) options.on_notice(notice);
  }
};

// Valid until the reader's next call. Both arrays go row after row.
struct RowBatch {
  Rows rows;
  const double* offsets = nullptr;
  const std::string_view* kept = nullptr;
  size_t kept_stride = 0;
};

// Reads a file of any length in batches, in constant memory. Errors name the file and the place.
class RowReader {
 public:
  virtual ~RowReader() = default;

  // The most rows in a batch.
  virtual size_t capacity() const = 0;
  // No rows at the end. A batch is cut short rather than wait for a pipe. A row that cannot be read
  // goes to `bad`, and keeps its place.
  virtual RowBatch next(BadRows& bad) = 0;
  // Of a row of the latest batch, such as "rows.csv, line 12".
  virtual std::string place(size_t row) const = 0;
  // Nothing for a pipe.
  virtual std::optional<double> share_done() const = 0;

  // A message about a row of the latest batch.
  std::string describe(size_t row, std::string_view reason) const;
};

// Recognises CSV, LibSVM or .npy, gzipped or not, by content. The path "-" is standard input.
std::unique_ptr<RowReader> open_rows(const std::string& path, const ReadSetting& setting);

// CSV that is in memory, called `name` in messages. A batch ends only at the reader's capacity.
std::unique_ptr<RowReader> open_csv_text(std::string name, std::string_view text,
                                         const ReadSetting& setting);

// A BatchLimits::memory that no format exceeds, unless a row's text is unusually long.
size_t least_reader_memory(const Schema& schema, size_t bytes_per_row);

}  // namespace deepwood
