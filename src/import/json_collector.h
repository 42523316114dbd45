#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "src/import/json.h"

namespace deepwood {

// Follows a plan through the events of either parser, and builds the document.
class JsonCollector {
 public:
  // `stop_keys` are keys of the root object at which to stop. All must outlive the collector.
  JsonCollector(const JsonPlan& plan, Budget& budget, std::span<const std::string_view> stop_keys);

  void scalar(JsonType type, double number) {
    ++events_;
    if (skipped_depth_ != 0) return;
    // Nearly all of a model is numbers in arrays that the plan does not look into.
    const bool plain = matching_ == 0;
    if (!plain && !begin_value()) return;
    JsonItem& item = append();
    item.type = type;
    item.number = number;
    if (plain) {
      ++count_;
    } else {
      end_value(document_.items.size() - 1, document_.text.size(), matching_);
    }
  }
  void string(std::string_view text);
  // False if this is a key to stop at.
  bool key(std::string_view key);
  // False if the container is skipped, so that the parser may go straight to its `close`.
  bool open(JsonType type);
  void close();

  // For a parser to call as it takes more input, since it holds an unfinished string itself.
  void note_input(size_t bytes);

  Precision reals() const { return plan_.reals; }
  uint64_t events() const { return events_; }
  std::optional<std::string_view> stopped_at() const { return stopped_at_; }
  JsonDocument finish() { return std::move(document_); }

 private:
  using Parts = uint32_t;  // a bit for each of the plan's

  struct Frame {
    size_t item;
    size_t text;   // the size of the text when the container began
    size_t count;  // of the container around it
    Parts parts;   // whose paths lead to or through it
  };

  JsonItem& append() {
    if (document_.items.size() == document_.items.capacity()) make_room(0);
    return document_.items.emplace_back();
  }
  void append_text(std::string_view text);
  void make_room(size_t text_bytes);
  Parts parts_through(std::optional<std::string_view> key) const;
  const JsonPart* part_ending_here(Parts parts) const;
  std::string_view key_of(size_t item) const;
  bool in_object() const;
  // False if the value that begins is skipped.
  bool begin_value();
  void end_value(size_t item, size_t text, Parts parts);
  void drop(size_t item, size_t text);

  const JsonPlan& plan_;
  Budget& budget_;
  std::span<const std::string_view> stop_keys_;
  std::vector<std::vector<std::string_view>> paths_;

  JsonDocument document_;
  std::vector<Frame> frames_;
  size_t count_ = 0;    // of the values in the open container
  Parts matching_ = 0;  // the parts whose paths lead to or through the next value
  size_t skipped_depth_ = 0;
  std::optional<std::string_view> stopped_at_;

  uint64_t events_ = 0;
  uint64_t events_at_last_input_ = 0;
  size_t pending_bytes_ = 0;
  Reservation pending_memory_;
};

// In ubjson.cpp, which keeps a large header to itself.
void read_ubjson(ModelFile& file, JsonCollector& collector);

}  // namespace deepwood
