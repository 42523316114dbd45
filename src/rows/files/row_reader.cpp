#include "src/rows/files/row_reader.h"

#include <algorithm>
#include <array>
#include <utility>

#include "io/base/error.h"
#include "src/rows/files/formats.h"
#include "src/rows/files/npy_header.h"
#include "src/rows/files/text_reader.h"

namespace deepwood {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
constexpr size_t kLeastWindow = 8 << 10;
constexpr size_t kWindowPerThread = 256 << 10;  // stays in a core's own cache

struct Foreign {
  std::string_view magic;
  std::string_view remedy;
};
constexpr std::array kForeign = {
    Foreign{"PAR1\x15", "it is Parquet, which `python -m deepwood predict` reads"},
    Foreign{"PK\x03\x04", "it is a zip archive, such as .xlsx or .npz; save it as CSV or .npy"},
    Foreign{"\x28\xb5\x2f\xfd", "it is compressed with zstd; pipe it in through zstdcat"},
    Foreign{"\xfd"
            "7zXZ",
            "it is compressed with xz; pipe it in through xzcat"},
    Foreign{"BZh91AY", "it is compressed with bzip2; pipe it in through bzcat"},
    Foreign{"\xff\xfe", "it is UTF-16 text; save it as UTF-8"},
    Foreign{"\xfe\xff", "it is UTF-16 text; save it as UTF-8"},
};

bool has_line(std::string_view text) { return text.find_first_of("\r\n") != text.npos; }

// No magic number holds a line end, so a short first row on a pipe does not have to wait.
void read_magic(InputWindow& input) {
  while (input.view().size() < 8 && !has_line(input.view()) && input.extend(true)) {
  }
}

void refuse_foreign(const InputWindow& input) {
  const std::string_view text = input.view();
  for (const Foreign& foreign : kForeign) {
    if (text.starts_with(foreign.magic)) {
      fail(ErrorKind::kBadRows, "{}: cannot read rows from it: {}", input.name(), foreign.remedy);
    }
  }
  if (text.substr(0, text.find_first_of("\r\n")).find('\0') != text.npos) {
    fail(ErrorKind::kBadRows, "{}: it is neither UTF-8 text (CSV, TSV, LibSVM) nor a .npy file",
         input.name());
  }
}

RowFormat recognise_text(InputWindow& input) {
  for (;;) {
    std::array<Record, kOpeningLines> lines;
    const size_t count = RecordScanner().scan(input.text(), input.ended(), lines).records;
    const auto found = std::span(lines).first(count);
    const bool only_comments =
        std::ranges::all_of(found, [](const Record& line) { return *line.text == '#'; });
    if (!only_comments || input.ended() || count == lines.size()) {
      return looks_like_libsvm(found) ? RowFormat::kLibsvm : RowFormat::kCsv;
    }
    await_line(input, 1);
  }
}

void refuse_csv_options(const InputWindow& input, const ReadOptions& options,
                        std::string_view format) {
  if (options.delimiter != '\0' || options.decimal_mark != '\0' ||
      options.header != HeaderRule::kAuto || options.categories != CategoryForm::kAuto) {
    fail(ErrorKind::kInvalidArgument,
         "{}: it is {}, but --delimiter, --decimal, --header and --categories are for CSV",
         input.name(), format);
  }
}

}  // namespace

std::string RowReader::describe(size_t row, std::string_view reason) const {
  return fmt::format("{}{} {}", place(row), reason.starts_with("column ") ? ',' : ':', reason);
}

size_t least_reader_memory(const Schema& schema, size_t bytes_per_row) {
  // A column may need its text in a window that has doubled, a cell, a field and a value.
  constexpr size_t kBytesPerColumn = 256;
  return ByteStream::kGzipMemory + 4 * kLeastWindow + kBytesPerColumn * schema.columns.size() +
         bytes_per_row;
}

std::unique_ptr<RowReader> open_csv_text(std::string name, std::string_view text,
                                         const ReadSetting& setting) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  auto input = std::make_unique<InputWindow>(std::move(name), text, setting.budget);
  refuse_foreign(*input);
  return open_csv(std::move(input), setting);
}

std::unique_ptr<RowReader> open_rows(const std::string& path, const ReadSetting& setting) {
  const ReadOptions& options = setting.options;
  const size_t memory = setting.limits.memory;
  const size_t largest = std::min(kWindowPerThread * setting.threads.size(), InputWindow::kLargest);
  const size_t window = std::clamp(memory / 16, kLeastWindow, largest);
  auto input = std::make_unique<InputWindow>(path, window, setting.budget);
  read_magic(*input);
  const auto rest = [&] {
    const size_t inflating = input->stream().seekable() ? 0 : ByteStream::kGzipMemory;
    ReadSetting result = setting;
    result.limits.memory -= std::min(memory, input->capacity() + InputWindow::kPadding + inflating);
    return result;
  };

  RowFormat format = options.format;
  const bool is_npy = input->view().starts_with(kNpyMagic);
  if (!is_npy) {
    refuse_foreign(*input);
    if (input->view().starts_with(kByteOrderMark)) input->consume(kByteOrderMark.size());
    if (format == RowFormat::kAuto) format = recognise_text(*input);
  }
  if (options.index_base && (is_npy || format != RowFormat::kLibsvm)) {
    fail(ErrorKind::kInvalidArgument,
         "{}: --index-base is for LibSVM; if that is what this is, add --format libsvm",
         input->name());
  }
  const ReadSetting remaining = rest();
  if (!is_npy && format == RowFormat::kCsv) return open_csv(std::move(input), remaining);
  refuse_csv_options(*input, options, is_npy ? "a .npy file"sv : "LibSVM"sv);
  return is_npy ? open_npy(std::move(input), remaining) : open_libsvm(std::move(input), remaining);
}

}  // namespace deepwood
