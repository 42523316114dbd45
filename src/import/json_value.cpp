#include "io/base/error.h"
#include "src/import/json.h"

namespace deepwood {
namespace {

bool is_container(const JsonItem& item) {
  return item.type == JsonType::kArray || item.type == JsonType::kObject;
}

}  // namespace

void JsonValue::refuse(std::string_view expected) const {
  constexpr std::string_view kFound[] = {"null", "a boolean", "", "text", "an array", "an object"};
  const std::string found = type() == JsonType::kNumber
                                ? fmt::format("{}", item_->number)
                                : std::string(kFound[static_cast<size_t>(type())]);
  fail(ErrorKind::kBadModel, "\"{:.80}\" holds {} where {} belongs", key_, found, expected);
}

std::string_view JsonValue::string() const {
  if (type() != JsonType::kString) refuse("text");
  return {text_ + item_->text, item_->size};
}

std::optional<JsonValue> JsonValue::find(std::string_view key) const {
  if (type() != JsonType::kObject) refuse("an object");
  for (const JsonValue member : *this) {
    if (member.key() == key) return member;
  }
  return std::nullopt;
}

JsonValue JsonValue::operator[](std::string_view key) const {
  if (const std::optional<JsonValue> member = find(key)) return *member;
  if (key_.empty()) fail(ErrorKind::kBadModel, "there is no \"{}\"", key);
  fail(ErrorKind::kBadModel, "there is no \"{}\" in \"{:.80}\"", key, key_);
}

size_t JsonValue::size() const {
  if (!is_container(*item_)) refuse("an array");
  return item_->size;
}

JsonValue::Iterator JsonValue::begin() const {
  return size() == 0 ? end() : Iterator(*this, item_ + 1);
}

JsonValue::Iterator JsonValue::end() const {
  return {*this, item_ + 1 + (size() == 0 ? 0 : item_->extent)};
}

JsonValue JsonValue::walk_to(size_t index) const {
  if (index >= size()) {
    fail(ErrorKind::kBadModel, "\"{:.80}\" has {} values, where at least {} are needed", key_,
         size(), index + 1);
  }
  Iterator next = begin();
  for (size_t i = 0; i < index; ++i) ++next;
  return *next;
}

JsonValue JsonValue::Iterator::operator*() const {
  if (parent_.type() == JsonType::kArray) return {next_, parent_.text_, parent_.key_};
  return {next_ + 1, parent_.text_, {parent_.text_ + next_->text, next_->size}};
}

JsonValue::Iterator& JsonValue::Iterator::operator++() {
  if (parent_.type() == JsonType::kObject) ++next_;
  next_ += 1 + (is_container(*next_) ? next_->extent : 0);
  return *this;
}

}  // namespace deepwood
