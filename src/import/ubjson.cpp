#include <iterator>
#include <nlohmann/json.hpp>

#include "io/base/error.h"
#include "src/import/json_collector.h"

namespace deepwood {
namespace {

// The unread part of a ModelFile's buffer.
class Window {
 public:
  Window(ModelFile& file, JsonCollector& collector) : file_(file), collector_(collector) {}

  bool at_end() { return next_ == end_ && !refill(); }
  char peek() const { return *next_; }
  void advance() { ++next_; }
  uint64_t offset() const { return file_.offset() - (end_ - next_); }
  bool ran_out() const { return ran_out_; }

 private:
  [[gnu::noinline]] bool refill() {
    const std::string_view bytes = file_.peek();
    file_.consume(bytes.size());
    collector_.note_input(bytes.size());
    next_ = bytes.data();
    end_ = next_ + bytes.size();
    ran_out_ = bytes.empty();
    return !ran_out_;
  }

  ModelFile& file_;
  JsonCollector& collector_;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
  bool ran_out_ = false;
};

// Only ever compared with the end.
struct ByteIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = char;

  char operator*() const { return window->peek(); }
  ByteIterator& operator++() {
    window->advance();
    return *this;
  }
  bool operator==(const ByteIterator& /*end*/) const { return window->at_end(); }

  Window* window;
};

struct UbjsonHandler {
  bool null() { return sizeless(JsonType::kNull, 0); }
  bool boolean(bool value) { return sizeless(JsonType::kBoolean, value ? 1 : 0); }
  bool number_integer(int64_t value) { return number(static_cast<double>(value)); }
  bool number_unsigned(uint64_t value) { return number(static_cast<double>(value)); }
  bool number_float(double value, const std::string& /*text*/) { return number(value); }
  bool string(std::string& text) {
    collector.string(text);
    return true;
  }
  bool binary(nlohmann::json::binary_t& /*bytes*/) { return false; }  // UBJSON has none
  bool key(std::string& key) { return collector.key(key); }
  bool start_object(size_t /*count*/) { return open(JsonType::kObject); }
  bool start_array(size_t /*count*/) { return open(JsonType::kArray); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool parse_error(size_t /*position*/, const std::string& /*token*/, const std::exception&) {
    return false;
  }

  bool number(double value) {
    collector.scalar(JsonType::kNumber, value);
    return true;
  }
  // In a typed array these take no bytes, so a few bytes could ask for 2^63 of them.
  bool sizeless(JsonType type, double value) {
    collector.scalar(type, value);
    return collector.events() <= 2 * window.offset();
  }
  bool open(JsonType type) {
    collector.open(type);
    return true;
  }
  bool close() {
    collector.close();
    return true;
  }

  JsonCollector& collector;
  Window& window;
};

}  // namespace

void read_ubjson(ModelFile& file, JsonCollector& collector) {
  Window window(file, collector);
  UbjsonHandler handler{collector, window};
  const ByteIterator bytes{&window};
  if (nlohmann::json::sax_parse(bytes, bytes, &handler, nlohmann::json::input_format_t::ubjson) ||
      collector.stopped_at()) {
    return;
  }
  fail(ErrorKind::kBadModel, "{} at byte {}",
       window.ran_out() ? "the file is cut short" : "bad UBJSON", window.offset());
}

}  // namespace deepwood
