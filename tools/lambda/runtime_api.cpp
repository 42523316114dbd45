#include "tools/lambda/runtime_api.h"

#include <array>
#include <boost/asio/connect.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/detail/base64.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>

#include "io/base/error.h"
#include "tools/serve/json_text.h"

namespace deepwood::lambda {

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace base64 = boost::beast::detail::base64;

// A connection for each call, since the process may be frozen for hours between two.
Invocation RuntimeApi::call(const std::string& path, const std::string_view* payload,
                            std::string_view error_type) const {
  constexpr size_t kLargestEvent = size_t{8} << 20;  // Lambda's own limit is 6 MB
  const std::string_view body = payload != nullptr ? *payload : "";
  const std::string head = fmt::format(
      "{} /2018-06-01/runtime/{} HTTP/1.1\r\nHost: {}\r\nUser-Agent: deepwood/" DEEPWOOD_VERSION
      "\r\nContent-Type: application/json\r\nContent-Length: {}\r\n{}\r\n",
      payload != nullptr ? "POST" : "GET", path, address_, body.size(),
      error_type.empty() ? ""
                         : fmt::format("Lambda-Runtime-Function-Error-Type: {}\r\n", error_type));
  http::response_parser<http::string_body> parser;
  parser.body_limit(kLargestEvent);
  try {
    asio::io_context io;
    asio::ip::tcp::socket socket(io);
    const size_t colon = address_.rfind(':');
    asio::connect(socket, asio::ip::tcp::resolver(io).resolve(address_.substr(0, colon),
                                                              address_.substr(colon + 1), {}));
    socket.set_option(asio::ip::tcp::no_delay(true));
    asio::write(socket, std::array{asio::const_buffer(head.data(), head.size()),
                                   asio::const_buffer(body.data(), body.size())});
    boost::beast::flat_buffer buffer;
    buffer.reserve(size_t{64} << 10);  // which sets the size of each read
    http::read(socket, buffer, parser);
  } catch (const boost::system::system_error& error) {
    fail(ErrorKind::kIo, "cannot use the runtime API at {}: {}", address_, error.code().message());
  }
  auto& response = parser.get();
  if (response.result_int() / 100 != 2) {
    fail(ErrorKind::kIo, "the runtime API answered {} to {}: {:.200}", response.result_int(), path,
         response.body());
  }
  return {std::string(response["Lambda-Runtime-Aws-Request-Id"]), std::move(response.body())};
}

Invocation RuntimeApi::next() const { return call("invocation/next", nullptr); }

void RuntimeApi::respond(const Invocation& invocation, std::string_view payload) const {
  call(fmt::format("invocation/{}/response", invocation.id), &payload);
}

void RuntimeApi::post_error(const std::string& path, std::string_view type,
                            std::string_view message) const {
  const std::string json =
      fmt::format(R"({{"errorType":"{}","errorMessage":{}}})", type, serve::json_string(message));
  const std::string_view payload = json;
  call(path, &payload, type);
}

void RuntimeApi::report_error(const Invocation& invocation, std::string_view type,
                              std::string_view message) const {
  post_error(fmt::format("invocation/{}/error", invocation.id), type, message);
}

void RuntimeApi::report_init_error(std::string_view message) const {
  post_error("init/error", "Runtime.ConfigInvalid", message);
}

std::string to_base64(std::string_view bytes) {
  std::string text(base64::encoded_size(bytes.size()), '\0');
  base64::encode(text.data(), bytes.data(), bytes.size());
  return text;
}

std::string from_base64(std::string_view text) {
  std::string bytes(base64::decoded_size(text.size() + 3), '\0');
  const auto [written, read] = base64::decode(bytes.data(), text.data(), text.size());
  if (text.find_first_not_of('=', read) != text.npos) {
    fail(ErrorKind::kBadRows, "the body is marked as base64, but is not");
  }
  bytes.resize(written);
  return bytes;
}

}  // namespace deepwood::lambda
