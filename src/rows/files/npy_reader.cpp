#include <algorithm>
#include <array>
#include <cstdlib>
#include <optional>
#include <utility>

#include "io/atomic_file.h"
#include "io/base/error.h"
#include "src/rows/files/charged_array.h"
#include "src/rows/files/formats.h"
#include "src/rows/files/npy_header.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

struct NpyType {
  std::string_view code;
  ValueType type;
  size_t size;
};
constexpr std::array<NpyType, 12> kTypes = {{{"f2", ValueType::kFloat16, 2},
                                             {"f4", ValueType::kFloat32, 4},
                                             {"f8", ValueType::kFloat64, 8},
                                             {"i1", ValueType::kInt8, 1},
                                             {"i2", ValueType::kInt16, 2},
                                             {"i4", ValueType::kInt32, 4},
                                             {"i8", ValueType::kInt64, 8},
                                             {"u1", ValueType::kUint8, 1},
                                             {"u2", ValueType::kUint16, 2},
                                             {"u4", ValueType::kUint32, 4},
                                             {"u8", ValueType::kUint64, 8},
                                             {"b1", ValueType::kUint8, 1}}};

class NpyReader final : public RowReader {
 public:
  NpyReader(std::unique_ptr<InputWindow> input, const ReadSetting& setting)
      : input_(std::move(input)),
        header_(read_npy_header(*input_)),
        type_(find_type()),
        columns_(setting.schema.columns.size()),
        row_bytes_(columns_ * type_.size),
        rows_(count_rows()),
        by_column_(header_.fortran_order && rows_ > 1 && columns_ > 1) {
    if (!setting.options.keep.empty() || !setting.options.offsets.empty()) {
      fail(ErrorKind::kInvalidArgument,
           "{}: a .npy file holds only the model's columns; use CSV with --keep or --offset",
           name());
    }
    if (input_->stream().seekable()) {
      check_size(input_->stream().size() - header_.size);
    } else if (by_column_) {
      spill(setting.budget);
    }
    capacity_ = rows_that_fit(setting.limits, setting.limits.memory, row_bytes_);
    capacity_ = std::clamp<uint64_t>(rows_, 1, capacity_);
    buffer_ = {setting.budget, capacity_ * row_bytes_};
  }

  size_t capacity() const override { return capacity_; }

  RowBatch next(BadRows& /*bad*/) override {
    first_ = done_;
    const size_t wanted = std::min<uint64_t>(capacity_, rows_ - done_);
    const size_t rows = by_column_ ? read_columns(wanted) : read_rows(wanted);
    done_ += rows;
    if (header_.type.front() == '>') {
      for (size_t at = 0; at < rows * row_bytes_; at += type_.size) {
        std::reverse(buffer_.data() + at, buffer_.data() + at + type_.size);
      }
    }
    const auto row_stride = static_cast<ptrdiff_t>(by_column_ ? type_.size : row_bytes_);
    const auto column_stride = static_cast<ptrdiff_t>(by_column_ ? rows * type_.size : type_.size);
    return {
        .rows = {rows, Matrix{buffer_.data(), type_.type, columns_, row_stride, column_stride}}};
  }

  std::string place(size_t row) const override {
    return fmt::format("{}, row {} (from 0)", name(), first_ + row);
  }

  std::optional<double> share_done() const override {
    return rows_ == 0 ? 1 : static_cast<double>(done_) / static_cast<double>(rows_);
  }

 private:
  const std::string& name() const { return input_->name(); }

  NpyType find_type() const {
    const std::string_view type = header_.type;
    for (const NpyType& known : kTypes) {
      if (type.find_first_of("<>|=") == 0 && type.substr(1) == known.code) return known;
    }
    fail(ErrorKind::kBadRows,
         "{}: the array's type is {}, not a real number of at most 64 bits; convert it with "
         "astype(float), or save text as CSV",
         name(), quoted_text(type));
  }

  // One dimension is a column if the model takes one, and otherwise a row.
  uint64_t count_rows() const {
    const auto& shape = header_.shape;
    if (shape.empty() || shape.size() > 2) {
      fail(ErrorKind::kBadRows, "{}: the array has {} dimensions, but rows have 2", name(),
           shape.size());
    }
    const bool one_row = shape.size() == 1 && columns_ != 1;
    const uint64_t columns = shape.size() == 2 || one_row ? shape.back() : 1;
    if (columns != columns_) {
      fail(ErrorKind::kBadRows, "{}: {} columns, but the model takes {}", name(), columns,
           columns_);
    }
    if (shape[0] > INT64_MAX / std::max<size_t>(row_bytes_, 1)) cut_short();
    return one_row ? 1 : shape[0];
  }

  [[noreturn]] void cut_short() const {
    fail(ErrorKind::kBadRows, "{}: the array is cut short; copy or save the file again", name());
  }

  void check_size(uint64_t bytes) const {
    if (bytes < rows_ * row_bytes_) cut_short();
    if (bytes > rows_ * row_bytes_) {
      fail(ErrorKind::kBadRows, "{}: more data follows the array; save one array a file", name());
    }
  }

  // A row in Fortran order is spread over the whole input, so a stream goes to disk first.
  void spill(Budget& budget) {
    const char* folder = std::getenv("TMPDIR");
    spill_.emplace(fmt::format("{}/deepwood-rows.npy", folder && *folder ? folder : "/tmp"));
    do {
      spill_->append(std::as_bytes(input_->text()));
      input_->consume(input_->text().size());
    } while (spill_->size() <= rows_ * row_bytes_ && input_->extend(true));
    check_size(spill_->size());
    spilled_.emplace(spill_->readable_path(), budget, ByteStream::kAsItIs);
  }

  size_t read_columns(size_t rows) {
    const ByteStream& stream = spilled_ ? *spilled_ : input_->stream();
    const uint64_t start = spilled_ ? 0 : header_.size;
    const size_t bytes = rows * type_.size;
    for (size_t column = 0; column < columns_; ++column) {
      stream.read_at(start + (column * rows_ + done_) * type_.size,
                     buffer_.span().subspan(column * bytes, bytes));
    }
    return rows;
  }

  size_t read_rows(size_t wanted) {
    if (wanted == 0) {
      if (input_->view().empty()) input_->extend(true);
      check_size(rows_ * row_bytes_ + input_->view().size());
      return 0;
    }
    const auto buffer = buffer_.span().first(wanted * row_bytes_);
    size_t filled = input_->view().copy(buffer.data(), buffer.size());
    input_->consume(filled);
    while (filled < buffer.size()) {
      const bool wait = filled == 0 || filled % row_bytes_ != 0;
      // A pause in the middle of a row is waited out, but only for the rest of that row.
      const size_t most = filled > 0 && wait ? row_bytes_ - filled % row_bytes_ : SIZE_MAX;
      const size_t count = input_->stream().read(
          buffer.subspan(filled, std::min(most, buffer.size() - filled)), wait);
      if (count == 0 && wait) cut_short();
      if (count == 0) break;
      filled += count;
    }
    return row_bytes_ == 0 ? wanted : filled / row_bytes_;
  }

  std::unique_ptr<InputWindow> input_;
  NpyHeader header_;
  NpyType type_;
  size_t columns_;
  size_t row_bytes_;
  uint64_t rows_;
  bool by_column_;
  size_t capacity_ = 0;
  uint64_t first_ = 0;
  uint64_t done_ = 0;
  ChargedArray<char> buffer_;
  std::optional<AtomicFile> spill_;
  std::optional<ByteStream> spilled_;
};

}  // namespace

std::unique_ptr<RowReader> open_npy(std::unique_ptr<InputWindow> input,
                                    const ReadSetting& setting) {
  return std::make_unique<NpyReader>(std::move(input), setting);
}

}  // namespace deepwood
