#include "io/http/transfer.h"

#include <sys/socket.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <new>
#include <system_error>

#include "io/base/error.h"

namespace deepwood::http {
namespace {

// A trickle of less than this in one timeout counts as a stall.
constexpr size_t kLeastProgress = 4096;
// S3 wants the body's SHA-256, which libcurl 7 does not send. This is that of no bytes.
constexpr const char* kEmptyBody =
    "x-amz-content-sha256: e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

// libcurl's own sockets would pass to the programs that the process starts.
curl_socket_t open_socket(void*, curlsocktype, curl_sockaddr* address) {
  return socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);
}

// The rest of an error's body can repeat the request's credentials.
std::string s3_error_code(std::string_view body) {
  constexpr std::string_view kTag = "<Code>";
  const size_t start = body.find(kTag);
  if (start == body.npos) return {};
  body.remove_prefix(start + kTag.size());
  const std::string_view code = body.substr(0, body.find('<'));
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  return std::string(code.size() < 40 && std::ranges::all_of(code, is_letter) ? code : "");
}

bool is_final(CURLcode result) {
  return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CACERT_BADFILE ||
         result == CURLE_TOO_MANY_REDIRECTS || result == CURLE_UNSUPPORTED_PROTOCOL ||
         result == CURLE_URL_MALFORMAT || result == CURLE_WRITE_ERROR;
}

}  // namespace

template <class Value>
void Transfer::set(CURLoption option, Value value) {
  if (const CURLcode result = curl_easy_setopt(handle(), option, value); result != CURLE_OK) {
    fail(ErrorKind::kUnsupported, "libcurl refuses option {}: {}", static_cast<int>(option),
         curl_easy_strerror(result));
  }
}

template <class Value>
Value Transfer::info(CURLINFO what) const {
  Value value{};
  curl_easy_getinfo(handle(), what, &value);
  return value;
}

Transfer::Transfer(Exchange& exchange, CURLSH* share, Clock::duration timeout)
    : exchange_(exchange),
      timeout_(timeout),
      deadline_(Clock::now() + timeout),
      headers_(nullptr, curl_slist_free_all),
      handle_(curl_easy_init(), curl_easy_cleanup) {
  if (!handle_) throw std::bad_alloc();
  const Address& address = *exchange.address;
  const size_t size = exchange.buffer.size();
  const std::string range =
      exchange.offset ? fmt::format("{}-{}", *exchange.offset, *exchange.offset + size - 1)
                      : fmt::format("-{}", size);
  set(CURLOPT_URL, address.url.c_str());
  set(CURLOPT_RANGE, range.c_str());
  set(CURLOPT_USERAGENT, "deepwood/" DEEPWOOD_VERSION);
  // Object stores cap the bandwidth of a connection, so many beat one that is multiplexed.
  set(CURLOPT_HTTP_VERSION, long{CURL_HTTP_VERSION_1_1});
  set(CURLOPT_SHARE, share);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_MAXAGE_CONN, 60L);
  set(CURLOPT_OPENSOCKETFUNCTION, open_socket);
  set(CURLOPT_WRITEFUNCTION, on_body);
  set(CURLOPT_WRITEDATA, this);
  set(CURLOPT_ERRORBUFFER, error_text_.data());
  if (!address.ca_bundle.empty()) set(CURLOPT_CAINFO, address.ca_bundle.c_str());
  // With a folder of certificates as well, libcurl parses the bundle again for every connection.
  if (!address.ca_bundle.empty() || info<char*>(CURLINFO_CAINFO) != nullptr) {
    curl_easy_setopt(handle(), CURLOPT_CAPATH, nullptr);
  }
  if (address.is_s3()) {
    set(CURLOPT_PATH_AS_IS, 1L);
    if (!address.credentials.key_id.empty()) sign(address);
  } else {
    set(CURLOPT_FOLLOWLOCATION, 1L);
    set(CURLOPT_MAXREDIRS, 5L);
    const bool is_secure = curl_strnequal(address.url.c_str(), "https", 5) != 0;
    set(CURLOPT_REDIR_PROTOCOLS_STR, is_secure ? "https" : "http,https");
  }
}

void Transfer::sign(const Address& address) {
  const auto add = [&](const std::string& line) {
    curl_slist* list = curl_slist_append(headers_.get(), line.c_str());
    if (list == nullptr) throw std::bad_alloc();
    if (!headers_) headers_.reset(list);
  };
  add(kEmptyBody);
  if (!address.credentials.token.empty()) add("x-amz-security-token: " + address.credentials.token);
  set(CURLOPT_HTTPHEADER, headers_.get());
  set(CURLOPT_AWS_SIGV4, fmt::format("aws:amz:{}:s3", address.region).c_str());
  set(CURLOPT_USERNAME, address.credentials.key_id.c_str());
  set(CURLOPT_PASSWORD, address.credentials.secret.c_str());
}

// Returning less than `size` ends the transfer.
size_t Transfer::on_body(char* data, size_t, size_t size, void* self) noexcept {
  Transfer& transfer = *static_cast<Transfer*>(self);
  if (transfer.info<long>(CURLINFO_RESPONSE_CODE) != 206) {
    const size_t kept = std::min(size, transfer.error_body_.size() - transfer.error_body_size_);
    std::memcpy(transfer.error_body_.data() + transfer.error_body_size_, data, kept);
    transfer.error_body_size_ += kept;
    return kept;
  }
  size_t& received = transfer.exchange_.reply.received;
  const std::span<std::byte> room = transfer.exchange_.buffer.subspan(received);
  transfer.overflowed_ = size > room.size();
  if (transfer.overflowed_) return 0;
  std::memcpy(room.data(), data, size);
  received += size;
  if (received - transfer.received_at_deadline_ >= kLeastProgress) {
    transfer.received_at_deadline_ = received;
    transfer.deadline_ = Clock::now() + transfer.timeout_;
  }
  return size;
}

std::string Transfer::header(const char* name) const {
  curl_header* found = nullptr;
  return curl_easy_header(handle(), name, 0, CURLH_HEADER, -1, &found) == CURLHE_OK ? found->value
                                                                                    : "";
}

void Transfer::read_headers() {
  Reply& reply = exchange_.reply;
  uint64_t first = 0;
  uint64_t last = 0;
  const int fields =
      std::sscanf(header("Content-Range").c_str(), "bytes %18" SCNu64 "-%18" SCNu64 "/%18" SCNu64,
                  &first, &last, &reply.version.size);
  if (fields == 3 && first <= last && last < reply.version.size && !overflowed_ &&
      reply.received <= last - first + 1) {
    reply.first = first;
  }
  reply.version.stamp = header("ETag");
  if (reply.version.stamp.empty()) reply.version.stamp = header("Last-Modified");
  reply.retry_after = std::chrono::seconds(info<curl_off_t>(CURLINFO_RETRY_AFTER));
  reply.version_id = header("x-amz-version-id");
  reply.region = header("x-amz-bucket-region");
}

// libcurl's own detail can quote a URL, a proxy's password included, so most of it is left out.
std::string Transfer::describe(CURLcode result) const {
  switch (result) {
    case CURLE_OPERATION_TIMEDOUT:
      return fmt::format("the server stalled for {} s",
                         std::chrono::duration<double>(timeout_).count());
    case CURLE_PARTIAL_FILE:
    case CURLE_GOT_NOTHING:
      return "the server closed the connection early";
    case CURLE_UNSUPPORTED_PROTOCOL:
      if (exchange_.reply.status / 100 != 3) return "the server does not speak HTTP";
      return "it redirects to something other than https";
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CACERT_BADFILE:
      return fmt::format("{}; {} can name a file of certificates to trust", error_text_.data(),
                         exchange_.address->is_s3() ? "AWS_CA_BUNDLE" : "CURL_CA_BUNDLE");
    default:
      const auto code = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
      if (code == 0) return curl_easy_strerror(result);
      return fmt::format("{} ({})", curl_easy_strerror(result),
                         std::generic_category().message(code));
  }
}

void Transfer::finish(CURLcode result) {
  Reply& reply = exchange_.reply;
  reply.status = static_cast<int>(info<long>(CURLINFO_RESPONSE_CODE));
  // What came before a break says nothing for sure, unless the body had begun.
  const bool has_headers = result == CURLE_OK || result == CURLE_WRITE_ERROR || reply.received > 0;
  if (result != CURLE_OK) {
    reply.failure = describe(result);
    reply.failure_is_final = is_final(result);
  }
  if (!has_headers) {
    reply.status = 0;
    return;
  }
  read_headers();
  if (reply.status == 200) reply.version.size = error_body_size_;
  reply.error_code = s3_error_code({error_body_.data(), error_body_size_});
  reply.latency = 1e-6 * static_cast<double>(info<curl_off_t>(CURLINFO_STARTTRANSFER_TIME_T) -
                                             info<curl_off_t>(CURLINFO_PRETRANSFER_TIME_T));
  if (info<long>(CURLINFO_REDIRECT_COUNT) > 0) {
    reply.redirected_to = info<char*>(CURLINFO_EFFECTIVE_URL);
  }
}

}  // namespace deepwood::http
