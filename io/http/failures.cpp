#include "io/http/failures.h"

#include <algorithm>
#include <random>

#include "io/base/error.h"

namespace deepwood::http {
namespace {

using std::chrono::milliseconds;

constexpr milliseconds kFirstPause{200};
constexpr milliseconds kLongestPause{10'000};

bool may_pass(const Reply& reply) {
  if (reply.status == 0 || reply.status == 206) return !reply.failure_is_final;
  return (reply.status >= 500 && reply.status != 501) || reply.status == 408 ||
         reply.status == 429 || reply.error_code == "RequestTimeout";
}

std::string_view remedy(const Address& address, const Reply& reply) {
  if (reply.status == 404) return "; check the name";
  if (reply.error_code == "RequestTimeTooSkewed") return "; check this host's clock";
  if (reply.error_code == "ExpiredToken") return "; renew the credentials, and open it again";
  if (reply.status != 401 && reply.status != 403) return "";
  if (!address.is_s3()) return "; check the URL's password or signature, which may have expired";
  if (address.credentials.key_id.empty()) {
    return "; the request was not signed, since AWS_ACCESS_KEY_ID is not set";
  }
  return "; check the name, the credentials in the AWS_ variables, and that they allow "
         "s3:GetObject";
}

std::string cause(const Address& address, const Reply& reply) {
  if (reply.status == 200) {
    return "the server ignores Range requests, and sends the whole file; download it, or use a "
           "server that supports them";
  }
  if (reply.status == 206 && !reply.first) return "the server sent a malformed range";
  if (reply.status == 206 && reply.failure.empty()) return "the server sent the wrong range";
  if (reply.status == 0 || reply.status == 206) return reply.failure;
  return fmt::format("the server answered {}{}{}{}", reply.status,
                     reply.error_code.empty() ? "" : " ", reply.error_code, remedy(address, reply));
}

}  // namespace

bool holds_range(const Exchange& exchange) {
  const Reply& reply = exchange.reply;
  if (reply.status != 206 || !reply.first || reply.received == 0) return false;
  return *reply.first == exchange.offset.value_or(*reply.first);
}

Clock::duration back_off(const Exchange& exchange, size_t& failures, const Settings& settings) {
  const Address& address = *exchange.address;
  const Reply& reply = exchange.reply;
  if (++failures >= settings.attempts || !may_pass(reply)) {
    fail(ErrorKind::kIo, "{}: cannot read{}: {}", address.name,
         failures > 1 ? fmt::format(" in {} attempts", failures) : "", cause(address, reply));
  }
  // At random in the upper half, so that requests which failed together do not return together.
  const milliseconds most = kFirstPause * (1 << std::min<size_t>(failures - 1, 10));
  std::minstd_rand random(Clock::now().time_since_epoch().count());
  const milliseconds pause(std::uniform_int_distribution(most.count() / 2, most.count())(random));
  const auto asked = std::min<std::chrono::seconds>(reply.retry_after, std::chrono::hours(1));
  return std::min(std::max<milliseconds>(pause, asked), kLongestPause);
}

}  // namespace deepwood::http
