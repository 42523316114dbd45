#include "tools/lambda/events.h"

#include <optional>

#include "io/base/error.h"
#include "src/rows/text.h"
#include "tools/lambda/runtime_api.h"
#include "tools/serve/json_text.h"

namespace deepwood::lambda {
namespace {

using serve::Exchange;
using serve::json_string;

constexpr size_t kLargestResult = size_t{6} << 20;

std::optional<JsonValue> given(const JsonValue& object, std::string_view key) {
  const auto member = object.type() == JsonType::kObject ? object.find(key) : std::nullopt;
  return member && member->type() != JsonType::kNull ? member : std::nullopt;
}

// Version 2.0 of the payload, which API Gateway's HTTP APIs send too. Sets `is_http` first.
void read_event(Exchange& exchange, std::string_view event, bool& is_http) {
  if (event.find("\"requestContext\"") == event.npos) return;
  serve::Allowance memory(exchange.memory.pool());
  const JsonDocument document = serve::parse_request_json(event, memory);
  const JsonValue root = document.root();
  const std::optional<JsonValue> context = given(root, "requestContext");
  if (!context || context->type() != JsonType::kObject) return;
  is_http = true;
  if (!given(*context, "http")) fail(ErrorKind::kBadRows, "the payload format must be version 2.0");
  serve::HttpRequest& request = exchange.request;
  request.method = (*context)["http"]["method"].string();
  request.target = root["rawPath"].string();
  if (const auto query = given(root, "rawQueryString")) (request.target += '?') += query->string();
  if (const auto headers = given(root, "headers")) {
    for (const JsonValue header : *headers) {
      request.headers.emplace_back(folded(header.key()), header.string());
    }
  }
  if (const auto body = given(root, "body")) {
    const auto encoded = given(root, "isBase64Encoded");
    request.body = encoded && encoded->number() != 0 ? from_base64(body->string())
                                                     : std::string(body->string());
  }
}

std::string as_http_result(const serve::HttpResponse& response) {
  std::string headers = fmt::format(R"({{"Content-Type":"{}")", response.content_type);
  for (const auto& [name, value] : response.headers) {
    serve::add_json_item(headers, fmt::format(R"("{}":{})", name, json_string(value)));
  }
  const bool binary = response.content_type == "application/octet-stream";
  return fmt::format(R"({{"statusCode":{},"headers":{}}},"isBase64Encoded":{},"body":{}}})",
                     response.status, headers, binary,
                     json_string(binary ? to_base64(response.body) : response.body));
}

}  // namespace

Outcome handle_event(serve::Service& service, std::string_view event) {
  Exchange exchange(service.request_memory());
  bool is_http = false;
  try {
    read_event(exchange, event, is_http);
    if (!is_http) {
      // AWS has authorised the caller already.
      exchange.request = {"POST",
                          "/predict",
                          {{"content-type", "application/json"},
                           {"authorization", "Bearer " + service.options().token}},
                          std::string(event)};
    }
    exchange.memory.take(exchange.request.body.size());
    service.route(exchange);
  } catch (const Error& error) {
    exchange.refuse(400, error.what());
  } catch (const std::exception& error) {
    exchange.refuse(error);
  }
  if (!exchange.is_answered()) service.answer(std::array{&exchange});
  service.finish(exchange);

  const auto result = [&] {
    return is_http ? as_http_result(exchange.response) : std::move(exchange.response.body);
  };
  std::string text = result();
  if (text.size() > kLargestResult) {
    exchange.refuse(413, "the answers exceed Lambda's limit of 6 MB; send fewer rows at a time");
    text = result();
  }
  const int status = exchange.response.status;
  if (is_http || status == 200) return {status, false, std::move(text)};
  return {status, true, std::move(exchange.response.error)};
}

}  // namespace deepwood::lambda
