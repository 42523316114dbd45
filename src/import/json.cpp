#include "src/import/json.h"

#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <cstring>

#include "io/base/error.h"
#include "src/import/json_collector.h"
#include "src/import/number.h"

namespace deepwood {
namespace {

// A ModelFile as RapidJSON wants it, with NUL for the end.
class FileStream {
 public:
  using Ch = char;

  FileStream(ModelFile& file, JsonCollector& collector) : file_(file), collector_(collector) {
    refill();
  }

  char Peek() const { return *next_; }
  char Take() {
    const char taken = *next_;
    if (++next_ >= end_) [[unlikely]] {
      refill();
      collector_.note_input(end_ - next_);
    }
    return taken;
  }
  size_t Tell() const { return file_.offset() + (next_ - begin_); }
  bool at_end() const { return next_ == end_; }

  // From just inside a container to its closing bracket, many times faster than parsing it.
  void skip_container() {
    size_t depth = 1;
    bool in_string = false;
    while (!at_end()) {
      next_ += std::strcspn(next_, in_string ? "\"\\" : "\"[]{}");
      if (at_end()) {
        refill();
        continue;
      }
      const char found = Peek();
      if (found == '"') in_string = !in_string;
      if (found == '[' || found == '{') ++depth;
      if ((found == ']' || found == '}') && --depth == 0) return;
      if (found == '\\') step();
      step();
    }
  }

  // Only parsing in place calls these.
  char* PutBegin() { return nullptr; }
  void Put(char /*unused*/) {}
  size_t PutEnd(char* /*unused*/) { return 0; }

 private:
  void step() {
    if (++next_ >= end_) refill();
  }
  void refill() {
    file_.consume(end_ - begin_);
    const std::string_view bytes = file_.peek();
    next_ = begin_ = bytes.data();
    end_ = begin_ + bytes.size();
  }

  ModelFile& file_;
  JsonCollector& collector_;
  const char* begin_ = nullptr;
  const char* next_ = nullptr;
  const char* end_ = nullptr;
};

double to_number(std::string_view text, Precision reals) {
  // Zero is left to the others, for its sign.
  int64_t whole = 0;
  const char* const end = text.data() + text.size();
  const auto result = std::from_chars(text.data(), end, whole);
  if (result.ec == std::errc() && result.ptr == end && (whole != 0 || text.size() == 1)) {
    return static_cast<double>(whole);
  }
  return reals == Precision::kFloat32 ? parse_number<float>(text, "JSON")
                                      : parse_number<double>(text, "JSON");
}

struct Handler : rapidjson::BaseReaderHandler<rapidjson::UTF8<>, Handler> {
  using Size = rapidjson::SizeType;

  Handler(JsonCollector& collector, FileStream* stream) : collector(collector), stream(stream) {}

  bool Null() { return scalar(JsonType::kNull, 0); }
  bool Bool(bool value) { return scalar(JsonType::kBoolean, value ? 1 : 0); }
  bool RawNumber(const char* text, Size size, bool /*copy*/) {
    return scalar(JsonType::kNumber, to_number({text, size}, collector.reals()));
  }
  bool String(const char* text, Size size, bool /*copy*/) {
    collector.string({text, size});
    return true;
  }
  bool Key(const char* text, Size size, bool /*copy*/) { return collector.key({text, size}); }
  bool StartObject() { return open(JsonType::kObject); }
  bool StartArray() { return open(JsonType::kArray); }
  bool EndObject(Size /*count*/) { return close(); }
  bool EndArray(Size /*count*/) { return close(); }

  bool scalar(JsonType type, double number) {
    collector.scalar(type, number);
    return true;
  }
  bool open(JsonType type) {
    if (!collector.open(type) && stream != nullptr) stream->skip_container();
    return true;
  }
  bool close() {
    collector.close();
    return true;
  }

  JsonCollector& collector;
  FileStream* stream;
};

template <class Stream>
rapidjson::ParseResult parse(Stream& stream, Handler handler) {
  constexpr unsigned kFlags =
      rapidjson::kParseNanAndInfFlag | rapidjson::kParseNumbersAsStringsFlag;
  return rapidjson::Reader().Parse<kFlags>(stream, handler);
}

[[noreturn]] void fail_syntax(const rapidjson::ParseResult& result) {
  std::string_view cause = rapidjson::GetParseError_En(result.Code());
  if (cause.ends_with('.')) cause.remove_suffix(1);
  fail(ErrorKind::kBadModel, "bad JSON at byte {}: {}", result.Offset(), cause);
}

void collect(ModelFile& file, JsonCollector& collector) {
  // In UBJSON the brace is followed by the type of a length, or of the object's values.
  const std::string_view start = file.peek(2);
  if (start.size() >= 2 && std::string_view("iUIlL$#").find(start[1]) != std::string_view::npos) {
    read_ubjson(file, collector);
    return;
  }
  FileStream stream(file, collector);
  const rapidjson::ParseResult result = parse(stream, Handler(collector, &stream));
  if (!result.IsError() || collector.stopped_at()) return;
  if (stream.at_end())
    fail(ErrorKind::kBadModel, "the file is cut short at byte {}", stream.Tell());
  fail_syntax(result);
}

}  // namespace

JsonDocument read_json(ModelFile& file, const JsonPlan& plan) {
  JsonCollector collector(plan, file.budget(), {});
  collect(file, collector);
  return collector.finish();
}

JsonDocument parse_json(std::string_view text, Budget& budget, Precision reals) {
  const JsonPlan keep_all{{}, reals};
  JsonCollector collector(keep_all, budget, {});
  rapidjson::MemoryStream stream(text.data(), text.size());
  const rapidjson::ParseResult result = parse(stream, Handler(collector, nullptr));
  if (result.IsError()) fail_syntax(result);
  return collector.finish();
}

std::optional<std::string_view> find_json_key(ModelFile& file,
                                              std::span<const std::string_view> keys) {
  JsonPlan skip_all;
  skip_all.parts.push_back({"*", nullptr});
  JsonCollector collector(skip_all, file.budget(), keys);
  collect(file, collector);
  return collector.stopped_at();
}

}  // namespace deepwood
