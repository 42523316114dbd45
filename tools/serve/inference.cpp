#include "tools/serve/inference.h"

#include <zlib.h>

#include <algorithm>
#include <charconv>
#include <list>

#include "io/base/aligned_buffer.h"
#include "io/base/error.h"
#include "io/base/size.h"
#include "src/rows/text.h"
#include "tools/serve/batch.h"
#include "tools/serve/json_text.h"
#include "tools/serve/write_answers.h"

namespace deepwood::serve {
namespace {

enum class Media : uint8_t { kJson, kJsonLines, kCsv, kOther };

// Of a Content-Type, or of the first choice in an Accept.
Media media_of(std::string_view header) {
  const std::string type = folded(header.substr(0, header.find_first_of(";,")));
  if (type.ends_with("/json") || type.ends_with("+json")) return Media::kJson;
  if (type.ends_with("/csv") || type == "text/tab-separated-values") return Media::kCsv;
  const bool lines =
      type.ends_with("jsonlines") || type.ends_with("jsonl") || type.ends_with("ndjson");
  return lines ? Media::kJsonLines : Media::kOther;
}

Media media_of_body(const Exchange& exchange) {
  if (exchange.endpoint == Endpoint::kOpenInference) return Media::kJson;
  const std::string_view type = exchange.request.header("content-type");
  if (const Media media = media_of(type); media != Media::kOther) return media;
  // curl and others call a body a form unless they are told what it is.
  const std::string_view body = trimmed(exchange.request.body);
  if (body.starts_with('{') || body.starts_with('[')) return Media::kJson;
  throw Refusal(415,
                "the Content-Type must be application/json, application/jsonlines or text/csv");
}

void inflate_body(Exchange& exchange, size_t most) {
  const std::string encoding = folded(exchange.request.header("content-encoding"));
  if (encoding.empty() || encoding == "identity") return;
  if (encoding != "gzip" && encoding != "deflate") {
    throw Refusal(415, "the Content-Encoding must be gzip or deflate, if there is one");
  }
  constexpr int kEitherWrapper = 32;
  z_stream stream{};
  if (inflateInit2(&stream, MAX_WBITS + kEitherWrapper) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ending(&stream, inflateEnd);
  std::string& body = exchange.request.body;
  stream.next_in = reinterpret_cast<Bytef*>(body.data());
  stream.avail_in = body.size();
  std::string plain;
  int status = Z_OK;
  while (status == Z_OK && stream.total_out <= most) {
    const size_t more = std::min(plain.size() + 4 * body.size() + 1, most + 1 - plain.size());
    exchange.memory.take(more, 2);
    plain.resize(plain.size() + more);
    stream.next_out = reinterpret_cast<Bytef*>(plain.data() + stream.total_out);
    stream.avail_out = plain.size() - stream.total_out;
    status = inflate(&stream, Z_NO_FLUSH);
  }
  if (stream.total_out > most) {
    throw Refusal(413, fmt::format("the body inflates beyond the limit of {}", format_size(most)));
  }
  if (status != Z_STREAM_END || stream.avail_in > 0) {
    throw Refusal(400, fmt::format("the body is not whole {} data", encoding));
  }
  plain.resize(stream.total_out);
  body = std::move(plain);
}

// How much of the body is JSON. SageMaker passes few headers on, so there the type says it.
size_t json_length(const HttpRequest& request) {
  constexpr std::string_view kInType = "json-header-size=";
  std::string_view text = request.header("inference-header-content-length");
  const std::string_view type = request.header("content-type");
  if (const size_t at = type.find(kInType); at != type.npos) {
    text = type.substr(at + kInType.size());
  }
  if (text.empty()) return request.body.size();
  size_t length = SIZE_MAX;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, length).ptr != end || length > request.body.size()) {
    throw Refusal(400, "Inference-Header-Content-Length is not a length within the body");
  }
  return length;
}

std::string_view lines_as_array(Call& call, std::string_view text) {
  const std::span<char> array = call.allocate<char>(text.size() + 2);
  char* next = array.data();
  *next++ = '[';
  while (!(text = trimmed(text)).empty()) {
    const size_t length = std::min(text.find('\n'), text.size());
    if (next > array.data() + 1) *next++ = ',';
    next += text.copy(next, length);
    text.remove_prefix(length);
  }
  *next++ = ']';
  return {array.data(), next};
}

// No column holds an array, so a member that does cannot be a record's.
std::optional<JsonValue> array_member(const JsonValue& root, std::string_view key) {
  const auto member = root.type() == JsonType::kObject ? root.find(key) : std::nullopt;
  return member && member->type() == JsonType::kArray ? member : std::nullopt;
}

void read_json_body(Call& call, Media media, std::string& output) {
  const HttpRequest& request = call.exchange.request;
  const std::string_view body = request.body;
  const size_t length = json_length(request);
  const std::string_view text = body.substr(0, length);
  call.json = parse_request_json(media == Media::kJsonLines ? lines_as_array(call, text) : text,
                                 call.exchange.memory);
  const JsonValue root = call.json.root();
  if (call.exchange.endpoint == Endpoint::kOpenInference || array_member(root, "inputs") ||
      length < body.size()) {
    return read_tensors(call, root, body.substr(length));
  }
  const std::optional<JsonValue> instances = array_member(root, "instances");
  if (const auto named = instances ? root.find("output") : std::nullopt) output = named->string();
  read_records(call, instances.value_or(root));
}

void decode(Call& call, const ServiceOptions& options) {
  Exchange& exchange = call.exchange;
  inflate_body(exchange, options.max_body);
  std::string output;
  for (const auto& [name, value] : exchange.request.query()) {
    if (name == "output") {
      output = value;
    } else if (exchange.endpoint != Endpoint::kOpenInference && name != "model" &&
               !name.starts_with("X-Amz-") && !set_csv_option(call.csv_options, name, value)) {
      fail(ErrorKind::kBadRows, "the query has {}, which is no parameter", quoted_text(name));
    }
  }
  const Media media = media_of_body(exchange);
  media == Media::kCsv ? read_csv(call, exchange.request.body)
                       : read_json_body(call, media, output);
  if (call.speaks_tensors && !output.empty()) {
    fail(ErrorKind::kBadRows, "with tensors, name the outputs in the body and not in the query");
  }
  if (!call.speaks_tensors) call.want(output.empty() ? "score" : output);
  for (Answer& answer : call.answers) {
    exchange.memory.take(call.rows.count, most_response_bytes(answer));
    answer.values = call.allocate<std::byte>(call.rows.count * answer.row_bytes());
    prefer_huge_pages(answer.values.data(), answer.values.size());
  }
}

void encode(Call& call) {
  Exchange& exchange = call.exchange;
  Media media = media_of(exchange.request.header("accept"));
  if (media == Media::kOther) media = media_of_body(exchange);
  if (call.speaks_tensors) {
    write_tensors(call);
  } else if (media == Media::kCsv) {
    write_csv(call, exchange.endpoint != Endpoint::kSageMaker);
  } else {
    write_predictions(call, media == Media::kJsonLines);
  }
  if (!call.notice.empty()) {
    std::ranges::replace_if(
        call.notice, [](char c) { return c < ' ' || c > '~'; }, '?');
    exchange.response.headers.emplace_back("Deepwood-Notice", call.notice);
  }
  exchange.response.status = 200;
}

// What the readers throw is the request's fault.
template <class Step>
void attempt(Exchange& exchange, Step step) {
  try {
    step();
  } catch (const Error& error) {
    exchange.refuse(400, error.what());
  } catch (const std::exception& error) {
    exchange.refuse(error);
  }
}

}  // namespace

void answer_together(std::span<Exchange* const> exchanges, const ServiceOptions& options,
                     Effort effort) {
  const auto is_light = [](const Answer& each) { return comes_from_sums(each.output->output); };
  std::list<Call> calls;
  std::vector<Call*> decoded;
  for (Exchange* exchange : exchanges) {
    attempt(*exchange, [&] {
      Call& call = calls.emplace_back(*exchange, options.max_rows);
      decode(call, options);
      if (effort == Effort::kAny || std::ranges::all_of(call.answers, is_light)) {
        return decoded.push_back(&call);
      }
      calls.pop_back();
      exchange->memory.keep_only(exchange->request.body.size());
    });
  }
  score_calls(decoded, options.unknown);
  for (Call* call : decoded) {
    if (!call->exchange.is_answered()) attempt(call->exchange, [&] { encode(*call); });
  }
}

}  // namespace deepwood::serve
