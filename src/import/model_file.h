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

struct gzFile_s;

namespace deepwood {

// A model file's bytes, through a small buffer, as many times over as an importer needs. gzip is
// decoded, a UTF-8 byte order mark is dropped, and a pipe is first copied to a temporary file.
// Offsets count decoded bytes. The views that it returns last until the next call that reads.
class ModelFile {
 public:
  static constexpr size_t kBufferSize = size_t{64} << 10;

  // The budget must outlive the file. `on_progress` may be empty.
  ModelFile(std::string path, Budget& budget, std::function<void(double)> on_progress);

  // The buffered bytes from here on, followed in memory by a NUL. There are at least `least`,
  // which is at most kBufferSize, unless the file ends first.
  std::string_view peek(size_t least = 1) {
    if (end_ - next_ < least) fill();
    return {buffer_.data() + next_, end_ - next_};
  }
  // Passes over some of what `peek` gave.
  void consume(size_t count) { next_ += count; }
  // Throws kBadModel if the file ends first.
  void read(void* out, size_t count);
  void skip(uint64_t count);
  // The next line without the white space that ends it, or nothing at the end of the file.
  std::optional<std::string_view> read_line();
  // Whether the latest line had its LF. In a file that was cut short the last has none.
  bool line_was_whole() const { return line_was_whole_; }

  uint64_t offset() const { return buffer_offset_ + next_; }
  void seek(uint64_t offset);
  // For an importer that seeks back often, which in gzip data means decoding it all again: moves
  // such data to a temporary file. Returns the size, and throws kBadModel if it is over `limit`.
  uint64_t make_seekable(uint64_t limit);
  // Goes back to the start, for a pass over the file that takes the progress from `from` to `to`.
  void start_pass(double from, double to);

  Budget& budget() const { return budget_; }

 private:
  // Reads from a duplicate of this descriptor from now on.
  void attach(int source);
  void fill();
  // Passes over the next `count` bytes, and hands them to `take` in pieces.
  void drain(uint64_t count, const std::function<void(std::string_view)>& take);

  std::string path_;
  Budget& budget_;
  std::function<void(double)> on_progress_;
  Reservation memory_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  uint64_t stored_size_ = 0;
  uint64_t start_ = 0;  // past the byte order mark
  double progress_from_ = 0;
  double progress_to_ = 1;

  std::vector<char> buffer_;
  uint64_t buffer_offset_ = 0;
  size_t next_ = 0;
  size_t end_ = 0;
  bool line_was_whole_ = false;
  std::string long_line_;
  Reservation line_memory_;
};

}  // namespace deepwood
