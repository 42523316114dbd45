#include "src/import/json_collector.h"

#include <algorithm>
#include <bit>

#include "io/base/error.h"

namespace deepwood {
namespace {

constexpr std::string_view kPurpose = "a part of the model file";

uint32_t narrow_size(size_t size) {
  if (size > UINT32_MAX) fail(ErrorKind::kBadModel, "a JSON value has more than 2^32 elements");
  return static_cast<uint32_t>(size);
}

}  // namespace

JsonCollector::JsonCollector(const JsonPlan& plan, Budget& budget,
                             std::span<const std::string_view> stop_keys)
    : plan_(plan), budget_(budget), stop_keys_(stop_keys) {
  for (const JsonPart& part : plan.parts) {
    matching_ |= Parts{1} << paths_.size();
    std::vector<std::string_view>& keys = paths_.emplace_back();
    const std::string_view path = part.path;
    for (size_t begin = 0; begin <= path.size(); begin += keys.back().size() + 1) {
      keys.push_back(path.substr(begin, path.find('/', begin) - begin));
    }
  }
}

void JsonCollector::make_room(size_t text_bytes) {
  const auto capacity_for = [](const auto& values, size_t more) {
    const size_t needed = values.size() + more;
    return needed <= values.capacity() ? values.capacity() : needed + needed / 2 + 64;
  };
  const size_t items = capacity_for(document_.items, 1);
  const size_t text = capacity_for(document_.text, text_bytes);
  budget_.grow(document_.memory, items * sizeof(JsonItem) + text, kPurpose);
  document_.items.reserve(items);
  document_.text.reserve(text);
}

void JsonCollector::append_text(std::string_view text) {
  if (text.size() > document_.text.capacity() - document_.text.size()) make_room(text.size());
  JsonItem& item = append();
  item.type = JsonType::kString;
  item.size = narrow_size(text.size());
  item.text = document_.text.size();
  document_.text.insert(document_.text.end(), text.begin(), text.end());
}

void JsonCollector::note_input(size_t bytes) {
  pending_bytes_ = events_ == events_at_last_input_ ? pending_bytes_ + bytes : 0;
  events_at_last_input_ = events_;
  // The first buffer's worth is not counted, so that an ordinary file pays nothing here.
  if (pending_bytes_ > bytes) budget_.grow(pending_memory_, 2 * pending_bytes_, kPurpose);
}

bool JsonCollector::in_object() const {
  return !frames_.empty() && document_.items[frames_.back().item].type == JsonType::kObject;
}

JsonCollector::Parts JsonCollector::parts_through(std::optional<std::string_view> key) const {
  const size_t depth = frames_.size() - 1;
  Parts parts = 0;
  for (Parts rest = frames_.back().parts; rest != 0; rest &= rest - 1) {
    const int part = std::countr_zero(rest);
    const std::vector<std::string_view>& path = paths_[part];
    if (depth < path.size() && (path[depth] == "*" || path[depth] == key)) {
      parts |= Parts{1} << part;
    }
  }
  return parts;
}

const JsonPart* JsonCollector::part_ending_here(Parts parts) const {
  for (; parts != 0; parts &= parts - 1) {
    const int part = std::countr_zero(parts);
    if (paths_[part].size() == frames_.size()) return &plan_.parts[part];
  }
  return nullptr;
}

std::string_view JsonCollector::key_of(size_t item) const {
  for (auto frame = frames_.rbegin(); frame != frames_.rend(); item = (frame++)->item) {
    if (document_.items[frame->item].type == JsonType::kObject) {
      const JsonItem& key = document_.items[item - 1];
      return {document_.text.data() + key.text, key.size};
    }
  }
  return {};
}

void JsonCollector::drop(size_t item, size_t text) {
  if (in_object()) text = document_.items[--item].text;
  document_.items.resize(item);
  document_.text.resize(text);
}

bool JsonCollector::begin_value() {
  const JsonPart* part = part_ending_here(matching_);
  if (part == nullptr || part->take) return true;
  drop(document_.items.size(), document_.text.size());
  return false;
}

void JsonCollector::end_value(size_t item, size_t text, Parts parts) {
  if (const JsonPart* part = part_ending_here(parts)) {
    part->take({&document_.items[item], document_.text.data(), key_of(item)});
    drop(item, text);
  } else {
    ++count_;
  }
}

void JsonCollector::string(std::string_view text) {
  ++events_;
  if (skipped_depth_ != 0 || !begin_value()) return;
  const size_t text_before = document_.text.size();
  append_text(text);
  end_value(document_.items.size() - 1, text_before, matching_);
}

bool JsonCollector::key(std::string_view key) {
  ++events_;
  if (skipped_depth_ != 0) return true;
  if (frames_.size() == 1) {
    if (const auto stop = std::ranges::find(stop_keys_, key); stop != stop_keys_.end()) {
      stopped_at_ = *stop;
      return false;
    }
  }
  append_text(key);
  matching_ = parts_through(key);
  return true;
}

bool JsonCollector::open(JsonType type) {
  ++events_;
  if (frames_.size() + skipped_depth_ >= kMaxJsonDepth) {
    fail(ErrorKind::kBadModel, "the JSON is nested more than {} deep", kMaxJsonDepth);
  }
  if (skipped_depth_ != 0 || !begin_value()) {
    ++skipped_depth_;
    return false;
  }
  frames_.push_back({document_.items.size(), document_.text.size(), count_, matching_});
  append().type = type;
  count_ = 0;
  matching_ = parts_through(std::nullopt);
  return true;
}

void JsonCollector::close() {
  ++events_;
  if (skipped_depth_ != 0) {
    --skipped_depth_;
    return;
  }
  const Frame frame = frames_.back();
  frames_.pop_back();
  JsonItem& item = document_.items[frame.item];
  item.size = narrow_size(count_);
  item.extent = document_.items.size() - frame.item - 1;
  count_ = frame.count;
  // The next element of an array matches as this one did, and an object's next key sets it anew.
  matching_ = frame.parts;
  end_value(frame.item, frame.text, frame.parts);
}

}  // namespace deepwood
