#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace deepwood {

enum class ErrorKind : uint8_t {
  kInvalidArgument = 1,  // the caller asked for something that makes no sense
  kBadModel,             // a model to import is malformed
  kUnsupported,          // a model uses something that is not implemented
  kBadRows,              // input rows do not suit the model
  kDamaged,              // a .wood file fails its checks
  kIo,                   // the operating system refused or failed
  kBudget,               // the memory budget is too small
  kCancelled,            // the caller asked to stop
};

class Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message) : std::runtime_error(message), kind_(kind) {}
  ErrorKind kind() const { return kind_; }

 private:
  ErrorKind kind_;
};

[[noreturn]] void throw_error(ErrorKind kind, fmt::string_view format, fmt::format_args args);

template <class... Args>
[[noreturn]] void fail(ErrorKind kind, fmt::format_string<const Args&...> format,
                       const Args&... args) {
  throw_error(kind, format, fmt::make_format_args(args...));
}

}  // namespace deepwood
