#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/base/budget.h"
#include "layout/model/head.h"
#include "src/import/model_file.h"

// JSON and UBJSON of any size, in bounded memory. A plan names the parts that are large; each is
// skipped, or handed over as soon as it is complete and then dropped. The rest is kept.
namespace deepwood {

inline constexpr size_t kMaxJsonDepth = 512;

enum class JsonType : uint8_t { kNull, kBoolean, kNumber, kString, kArray, kObject };

// A value in a flat list. A container's items follow it: in an object, a key before each value.
struct JsonItem {
  JsonType type = JsonType::kNull;
  uint32_t size = 0;  // a string's bytes, or a container's values
  union {
    double number = 0;
    uint64_t text;    // a string's position among all the text
    uint64_t extent;  // the items inside a container
  };
};

// A view of one value. Asking for what it is not throws kBadModel, with the name of its key.
class JsonValue {
 public:
  class Iterator;

  JsonValue(const JsonItem* item, const char* text, std::string_view key)
      : item_(item), text_(text), key_(key) {}

  JsonType type() const { return item_->type; }
  // The key of this value, or else of the nearest container that has one.
  std::string_view key() const { return key_; }

  // Booleans count as 0 and 1.
  double number() const {
    if (type() != JsonType::kNumber && type() != JsonType::kBoolean) refuse("a number");
    return item_->number;
  }
  template <class Integer>
  Integer integer() const {
    // Beyond 2^53 a double no longer holds every integer.
    using Limits = std::numeric_limits<Integer>;
    constexpr bool kWide = Limits::digits > 53;
    constexpr double kMost = kWide ? 0x1p53 : static_cast<double>(Limits::max());
    constexpr double kLeast = kWide && Limits::is_signed ? -0x1p53 : Limits::min();
    const double value = number();
    if (!(value >= kLeast && value <= kMost) ||
        static_cast<double>(static_cast<Integer>(value)) != value) {
      refuse("a whole number in range");
    }
    return static_cast<Integer>(value);
  }
  std::string_view string() const;

  // Of an object. The second throws if the key is absent.
  std::optional<JsonValue> find(std::string_view key) const;
  JsonValue operator[](std::string_view key) const;

  // The values of an array or an object.
  size_t size() const;
  Iterator begin() const;
  Iterator end() const;
  // Takes constant time in an array that holds no containers. Throws past the end.
  JsonValue at(size_t index) const {
    const bool flat = type() == JsonType::kArray && item_->extent == item_->size;
    return flat && index < item_->size ? JsonValue(item_ + 1 + index, text_, key_) : walk_to(index);
  }

 private:
  JsonValue walk_to(size_t index) const;
  [[noreturn]] void refuse(std::string_view expected) const;

  const JsonItem* item_;
  const char* text_;
  std::string_view key_;
};

class JsonValue::Iterator {
 public:
  Iterator(const JsonValue& parent, const JsonItem* next) : parent_(parent), next_(next) {}
  JsonValue operator*() const;
  Iterator& operator++();
  bool operator==(const Iterator& other) const { return next_ == other.next_; }

 private:
  JsonValue parent_;
  const JsonItem* next_;
};

// Owns what its values view.
struct JsonDocument {
  std::vector<JsonItem> items;
  std::vector<char> text;
  Reservation memory;

  JsonValue root() const { return {items.data(), text.data(), {}}; }
};

struct JsonPart {
  // Keys from the root, such as "model/trees/*". A star is any key, or any element of an array.
  std::string path;
  // Gets each value at the path, for the length of the call; `key` is that of JsonValue::key.
  // If empty, the values are skipped, which is fast. Either way their container goes without them.
  std::function<void(JsonValue)> take;
};

struct JsonPlan {
  std::vector<JsonPart> parts;  // at most 32; one may lie inside another
  // The type that numbers with a fraction or an exponent are parsed as, since by way of a double
  // they would round twice. Bare NaN and Infinity are numbers too.
  Precision reals = Precision::kFloat64;
};

// Reads the object that starts where `file` stands and ends with it, as JSON or as UBJSON.
// Memory is charged to the file's budget.
JsonDocument read_json(ModelFile& file, const JsonPlan& plan);

// The same for JSON text that a file embeds.
JsonDocument parse_json(std::string_view text, Budget& budget,
                        Precision reals = Precision::kFloat64);

// Reads no further than the first of the root object's keys that is among `keys`, and returns it.
std::optional<std::string_view> find_json_key(ModelFile& file,
                                              std::span<const std::string_view> keys);

}  // namespace deepwood
