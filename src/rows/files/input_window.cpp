#include "src/rows/files/input_window.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace deepwood {

InputWindow::InputWindow(const std::string& path, size_t capacity, Budget& budget)
    : budget_(budget), stream_(path, budget) {
  reallocate(capacity);
}

InputWindow::InputWindow(std::string name, std::string_view text, Budget& budget)
    : budget_(budget), stream_(std::move(name), text) {
  constexpr size_t kRoomToFindTheEnd = 256;
  reallocate(text.size() + kRoomToFindTheEnd);
  extend(true);
}

void InputWindow::reallocate(size_t capacity) {
  Reservation memory = budget_.reserve(capacity + kPadding, "reading a row");
  AlignedBuffer buffer(capacity + kPadding);
  std::copy_n(buffer_.data(), end_, buffer.data());
  buffer_ = std::move(buffer);
  memory_ = std::move(memory);
  capacity_ = capacity;
}

bool InputWindow::extend(bool wait) {
  if (ended()) return false;
  std::memmove(data(), data() + begin_, end_ - begin_);
  end_ -= std::exchange(begin_, 0);
  if (end_ == capacity_ && capacity_ < kLargest) reallocate(std::min(2 * capacity_, kLargest));
  const size_t count = stream_.read({data() + end_, capacity_ - end_}, wait);
  end_ += count;
  total_ += count;
  std::memset(data() + end_, 0, kPadding);
  return count > 0;
}

std::optional<double> InputWindow::share_consumed() const {
  const std::optional<double> share = stream_.share_read();
  if (!share || total_ == 0) return share;
  return *share * static_cast<double>(total_ - (end_ - begin_)) / static_cast<double>(total_);
}

}  // namespace deepwood
