#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include "io/atomic_file.h"
#include "io/base/budget.h"
#include "io/base/descriptor.h"
#include "src/rows/files/charged_array.h"

namespace deepwood {

// Buffered bytes on their way to an atomic file, or straight to standard output ("-"), a pipe or a
// device. A closed pipe throws kCancelled.
class OutputStream {
 public:
  OutputStream(const std::string& path, size_t buffer_size, Budget& budget);
  // Appends to `text`, which must outlive the stream.
  OutputStream(std::string* text, size_t buffer_size, Budget& budget)
      : text_(text), buffer_(budget, buffer_size, "the answers") {}

  // Room for that many bytes, at most the buffer's size. `advance` says where the writing stopped.
  char* room(size_t bytes) {
    if (bytes > buffer_.size() - used_) flush();
    return buffer_.data() + used_;
  }
  void advance(const char* end) { used_ = end - buffer_.data(); }

  void put(char byte) {
    *room(1) = byte;
    ++used_;
  }
  void put(std::string_view bytes);
  void flush();

  bool is_file() const { return file_.has_value(); }
  // For a file only.
  void overwrite_start(std::string_view bytes);
  void commit();

 private:
  std::string name_;
  std::optional<AtomicFile> file_;
  Descriptor stream_;
  std::string* text_ = nullptr;
  ChargedArray<char> buffer_;
  size_t used_ = 0;
};

// Throws kInvalidArgument if writing `output` would replace `input`. "-" is the standard stream.
void refuse_overwriting(const std::string& output, const std::string& input);

}  // namespace deepwood
