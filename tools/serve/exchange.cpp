#include "tools/serve/exchange.h"

#include <algorithm>
#include <charconv>

#include "io/base/error.h"
#include "io/base/size.h"
#include "tools/serve/json_text.h"
#include "tools/serve/log.h"

namespace deepwood::serve {

void Allowance::take(size_t count, size_t bytes_each) {
  size_t bytes = 0;
  if (__builtin_mul_overflow(count, bytes_each, &bytes) || bytes > pool_.limit - size_) {
    throw Refusal(413, fmt::format("the request needs more than the {} that the memory budget "
                                   "leaves for requests; send fewer rows at a time",
                                   format_size(pool_.limit)));
  }
  if (pool_.used.fetch_add(bytes) + bytes > pool_.limit) {
    pool_.used -= bytes;
    throw Refusal(503, "other requests hold the memory that this one needs; try again");
  }
  size_ += bytes;
}

void Allowance::keep_only(size_t bytes) {
  if (bytes < size_) pool_.used -= std::exchange(size_, bytes) - bytes;
}

std::string_view HttpRequest::header(std::string_view name) const {
  for (const auto& [key, value] : headers) {
    if (key == name) return value;
  }
  return {};
}

std::vector<std::pair<std::string, std::string>> HttpRequest::query() const {
  std::vector<std::pair<std::string, std::string>> parameters;
  for (std::string_view rest = std::string_view(target).substr(path().size()); rest.size() > 1;) {
    const std::string_view pair = rest.substr(1, rest.find('&', 1) - 1);
    rest.remove_prefix(pair.size() + 1);
    const size_t equals = std::min(pair.find('='), pair.size());
    parameters.emplace_back(url_unescaped(pair.substr(0, equals)),
                            url_unescaped(pair.substr(std::min(equals + 1, pair.size()))));
  }
  return parameters;
}

void Exchange::refuse(int status, std::string_view message) {
  response = {};
  response.status = status;
  response.error = message;
  response.body = fmt::format("{{\"error\":{}}}", json_string(message));
  if (status == 401) response.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (status == 429 || status == 503) response.headers.emplace_back("Retry-After", "1");
}

void Exchange::refuse(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) {
    return refuse(refusal->status(), error.what());
  }
  // Its message may name the server's files, which are no business of a client's.
  log(Level::kError, "failed", {{"cause", error.what()}});
  if (dynamic_cast<const Error*>(&error) != nullptr) {
    return refuse(503, "the model cannot answer now; the server's log has the cause");
  }
  refuse(500, "the server failed; its log has the cause");
}

std::string url_unescaped(std::string_view text) {
  std::string result;
  for (size_t i = 0; i < text.size(); ++i) {
    uint8_t byte = 0;
    const char* const digits = text.data() + i + 1;
    const bool is_escape = text[i] == '%' && i + 2 < text.size() &&
                           std::from_chars(digits, digits + 2, byte, 16).ptr == digits + 2;
    result += is_escape ? static_cast<char>(byte) : text[i];
    if (is_escape) i += 2;
  }
  return result;
}

}  // namespace deepwood::serve
