#pragma once

#include <cstdint>
#include <functional>
#include <tuple>
#include <type_traits>
#include <utility>

#include "io/base/error.h"
#include "layout/format/bytes.h"

// The encoding of the schema and the probes: numbers as they are; strings and vectors as a uint32_t
// count and their elements; a struct as its `fields`.
namespace deepwood {

template <class T>
concept Sequence = requires(T sequence) {
  sequence.resize(0);
};

template <class T>
void encode(const T& value, Buffer& out) {
  if constexpr (std::is_arithmetic_v<T> || std::is_enum_v<T>) {
    append(out, bytes_of(value));
  } else if constexpr (Sequence<T>) {
    encode(static_cast<uint32_t>(value.size()), out);
    if constexpr (std::is_arithmetic_v<typename T::value_type>) {
      append(out, std::as_bytes(std::span(value)));
    } else {
      for (const auto& element : value) encode(element, out);
    }
  } else {
    std::apply([&](const auto&... field) { (encode(field, out), ...); }, T::fields(value));
  }
}

template <class T>
Buffer encoded(const T& value) {
  Buffer bytes;
  encode(value, bytes);
  return bytes;
}

class Decoder {
 public:
  // `charge` is told of each allocation before it is made, and may throw.
  Decoder(Bytes bytes, std::function<void(size_t)> charge)
      : rest_(bytes), charge_(std::move(charge)) {}

  // Decodes all of the bytes. Throws kDamaged.
  template <class T>
  void decode_all(T& value) {
    decode(value);
    require(rest_.empty());
  }

 private:
  static void require(bool holds) {
    if (!holds) fail(ErrorKind::kDamaged, "a section is malformed");
  }

  const std::byte* take(size_t size) {
    require(size <= rest_.size());
    return std::exchange(rest_, rest_.subspan(size)).data();
  }

  template <class T>
  void decode(T& value) {
    if constexpr (std::is_enum_v<T> || std::is_same_v<T, bool>) {
      static_assert(sizeof(T) == 1);
      const auto number = load<uint8_t>(take(1));
      if constexpr (std::is_enum_v<T>) {
        require(number < static_cast<uint8_t>(T::kCount));
      }
      value = static_cast<T>(number);
    } else if constexpr (std::is_arithmetic_v<T>) {
      value = load<T>(take(sizeof(T)));
    } else if constexpr (Sequence<T>) {
      using Element = typename T::value_type;
      const size_t count = load<uint32_t>(take(sizeof(uint32_t)));
      require(count <= rest_.size());
      if (count == 0) return;
      charge_(count * sizeof(Element) + 2 * sizeof(void*));
      value.resize(count);
      if constexpr (std::is_arithmetic_v<Element>) {
        std::memcpy(value.data(), take(count * sizeof(Element)), count * sizeof(Element));
      } else {
        for (Element& element : value) decode(element);
      }
    } else {
      std::apply([&](auto&... field) { (this->decode(field), ...); }, T::fields(value));
    }
  }

  Bytes rest_;
  std::function<void(size_t)> charge_;
};

}  // namespace deepwood
