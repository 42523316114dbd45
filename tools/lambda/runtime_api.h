#pragma once

#include <string>
#include <string_view>

// Lambda's runtime API, version 2018-06-01, and the encoding that its events use.
namespace deepwood::lambda {

struct Invocation {
  std::string id;
  std::string event;
};

// Each call throws kIo if the API cannot be reached, or refuses it.
class RuntimeApi {
 public:
  // `address` is HOST:PORT, as in AWS_LAMBDA_RUNTIME_API.
  explicit RuntimeApi(std::string address) : address_(std::move(address)) {}

  // Blocks until there is one.
  Invocation next() const;
  void respond(const Invocation& invocation, std::string_view payload) const;
  void report_error(const Invocation& invocation, std::string_view type,
                    std::string_view message) const;
  void report_init_error(std::string_view message) const;

 private:
  Invocation call(const std::string& path, const std::string_view* payload,
                  std::string_view error_type = {}) const;
  void post_error(const std::string& path, std::string_view type, std::string_view message) const;

  std::string address_;
};

std::string to_base64(std::string_view bytes);
// Throws kBadRows.
std::string from_base64(std::string_view text);

}  // namespace deepwood::lambda
