#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "io/block_source.h"

// A request and its response, whatever carries them.
namespace deepwood::serve {

class ServedModel;

// A failure with an HTTP status of its own.
class Refusal : public std::runtime_error {
 public:
  Refusal(int status, const std::string& message) : std::runtime_error(message), status_(status) {}
  int status() const { return status_; }

 private:
  int status_;
};

// The share of the budget that requests in progress hold. Unlike a Budget, it never waits.
struct RequestMemory {
  size_t limit = 0;
  std::atomic<size_t> used{0};
};

// What one request has taken of that.
class Allowance {
 public:
  explicit Allowance(RequestMemory& pool) : pool_(pool) {}
  Allowance(const Allowance&) = delete;
  Allowance& operator=(const Allowance&) = delete;
  ~Allowance() { pool_.used -= size_; }

  RequestMemory& pool() const { return pool_; }
  // Throws 503 if other requests hold the room, and 413 if there can never be enough.
  void take(size_t count, size_t bytes_each = 1);
  // Gives back all above `bytes`.
  void keep_only(size_t bytes);

 private:
  RequestMemory& pool_;
  size_t size_ = 0;
};

struct HttpRequest {
  std::string method;
  std::string target;                                        // the path and query, still escaped
  std::vector<std::pair<std::string, std::string>> headers;  // with names in lower case
  std::string body;

  // Empty if there is none.
  std::string_view header(std::string_view name) const;
  std::string_view path() const { return std::string_view(target).substr(0, target.find('?')); }
  // The query's parameters, unescaped.
  std::vector<std::pair<std::string, std::string>> query() const;
};

struct HttpResponse {
  int status = 0;  // until there is one
  std::string_view content_type = "application/json";
  std::vector<std::pair<std::string_view, std::string>> headers;  // with no control characters
  std::string body;
  std::string error;  // the message in the body, if the request was refused
  // What follows the body, in a download.
  struct Rest {
    std::shared_ptr<BlockSource> source;
    uint64_t offset = 0;
    uint64_t size = 0;
  } rest;
};

// Which kinds of body an endpoint for predictions takes.
enum class Endpoint : uint8_t { kOpenInference, kPlain, kSageMaker };

struct Exchange {
  explicit Exchange(RequestMemory& pool) : memory(pool) {}

  bool is_answered() const { return response.status != 0; }
  double seconds() const {
    return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  }
  // Answers {"error": message}.
  void refuse(int status, std::string_view message);
  // The same for what was thrown. The server's own faults go to the log.
  void refuse(const std::exception& error);

  Allowance memory;
  HttpRequest request;
  HttpResponse response;
  std::chrono::steady_clock::time_point start = std::chrono::steady_clock::now();
  // Routing sets these.
  std::shared_ptr<const ServedModel> model;
  std::optional<Endpoint> endpoint;
  std::optional<std::string> download;  // instead of those two: what it wants of the Publisher
};

// With each %XX replaced by its byte.
std::string url_unescaped(std::string_view text);

}  // namespace deepwood::serve
