#pragma once

#include <curl/curl.h>

#include <array>
#include <memory>
#include <string>

#include "io/http/exchange.h"

namespace deepwood::http {

// An exchange in libcurl's hands.
class Transfer {
 public:
  Transfer(Exchange& exchange, CURLSH* share, Clock::duration timeout);
  Transfer(const Transfer&) = delete;
  Transfer& operator=(const Transfer&) = delete;

  CURL* handle() const { return handle_.get(); }
  // When it will count as stalled, unless it moves on first.
  Clock::time_point deadline() const { return deadline_; }
  // Fills in the exchange's reply.
  void finish(CURLcode result);

 private:
  static size_t on_body(char* data, size_t, size_t size, void* self) noexcept;
  template <class Value>
  void set(CURLoption option, Value value);
  template <class Value>
  Value info(CURLINFO what) const;
  void sign(const Address& address);
  std::string header(const char* name) const;
  void read_headers();
  std::string describe(CURLcode result) const;

  Exchange& exchange_;
  Clock::duration timeout_;
  Clock::time_point deadline_;
  size_t received_at_deadline_ = 0;
  bool overflowed_ = false;
  std::array<char, 1024> error_body_{};
  size_t error_body_size_ = 0;
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)> headers_;
  std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle_;
};

}  // namespace deepwood::http
