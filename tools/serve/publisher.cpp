#include "tools/serve/publisher.h"

#include <algorithm>
#include <charconv>
#include <optional>

#include "io/base/error.h"
#include "io/read_range.h"
#include "layout/format/bytes.h"
#include "src/repo/repository.h"
#include "src/rows/text.h"

namespace deepwood::serve {
namespace {

constexpr size_t kDownloadPiece = size_t{128} << 10;

struct ByteRange {
  uint64_t first = 0;
  uint64_t end = 0;
};

std::optional<uint64_t> to_position(std::string_view digits) {
  uint64_t value = UINT64_MAX;  // stays for one that is too large
  const char* const end = digits.data() + digits.size();
  if (digits.empty() || std::from_chars(digits.data(), end, value).ptr != end) return std::nullopt;
  return value;
}

// Nothing for a header that is not one range of bytes, which HTTP lets a server ignore. A range
// that lies past the end is empty.
std::optional<ByteRange> parse_range(std::string_view header, uint64_t size) {
  constexpr std::string_view kUnit = "bytes=";
  const size_t dash = header.find('-');
  if (!folded(header).starts_with(kUnit) || dash == header.npos) return std::nullopt;
  const std::string_view from = header.substr(kUnit.size(), dash - kUnit.size());
  const std::string_view to = header.substr(dash + 1);
  const std::optional<uint64_t> first = to_position(from);
  const std::optional<uint64_t> last = to.empty() ? UINT64_MAX : to_position(to);
  if (from.empty() && !to.empty() && last) return ByteRange{size - std::min(*last, size), size};
  if (!first || !last || *last < *first) return std::nullopt;
  return ByteRange{std::min(*first, size), std::min(*last, size - 1) + 1};
}

void send_version(Exchange& exchange, OpenVersion version) {
  const HttpRequest& request = exchange.request;
  HttpResponse& response = exchange.response;
  const uint64_t size = version.facts.size;
  const auto id = load<Header>(version.facts.header.data()).id;
  const std::string etag = fmt::format("\"{:016x}{:016x}\"", id[0], id[1]);
  const std::string_view condition = request.header("if-range");
  const std::optional<ByteRange> range = condition.empty() || condition == etag
                                             ? parse_range(request.header("range"), size)
                                             : std::nullopt;
  const auto [first, end] = range.value_or(ByteRange{0, size});
  if (first == end) {
    exchange.refuse(416, fmt::format("the file has {} bytes", size));
    response.headers.emplace_back("Content-Range", fmt::format("bytes */{}", size));
    return;
  }
  // A piece, and the staging that it is read through.
  exchange.memory.take(std::min(end - first, kDownloadPiece) + kReadAlignment, 2);
  response.status = range ? 206 : 200;
  response.content_type = "application/octet-stream";
  response.headers = {{"ETag", etag}, {"Accept-Ranges", "bytes"}};
  if (range) {
    response.headers.emplace_back("Content-Range",
                                  fmt::format("bytes {}-{}/{}", first, end - 1, size));
  }
  response.rest = {std::move(version.source), first, end - first};
  if (request.method != "HEAD") Publisher::read_on(exchange);
}

// A client that follows it reads one version throughout, however the tag moves.
void redirect(Exchange& exchange, const std::string& version) {
  exchange.response.status = 307;
  exchange.response.headers = {{"Location", version}, {"Cache-Control", "no-store"}};
}

}  // namespace

Publisher::Publisher(const std::vector<std::string>& locations) {
  std::ranges::copy_if(locations, std::back_inserter(repositories_), is_repository);
  if (repositories_.empty()) {
    fail(ErrorKind::kInvalidArgument,
         "--publish gives out whole repositories, so name one by its folder, without ::");
  }
}

void Publisher::list(Exchange& exchange) const {
  std::vector<repo::Listed> versions;
  for (const std::string& repository : repositories_) {
    std::ranges::move(repo::list_versions(repository, {}), std::back_inserter(versions));
  }
  exchange.response.body = repo::to_json(versions);
  exchange.memory.take(exchange.response.body.capacity());
  exchange.response.status = 200;
}

void Publisher::answer(Exchange& exchange, const std::string& wanted) const {
  if (wanted.empty()) return list(exchange);
  const std::optional<Selector> selector = to_selector(wanted);
  for (const std::string& repository : repositories_) {
    if (!selector) break;
    const std::optional<Published> found = find_published(repository, *selector);
    if (!found) continue;
    if (!selector->number()) {
      return redirect(exchange, fmt::format("{}@{}", selector->name, found->facts.number));
    }
    return send_version(exchange, open_published(repository, *selector, IoMode::kBuffered, rings_));
  }
  throw Refusal(
      404, fmt::format("{} is not published; GET /repository lists what is", quoted_text(wanted)));
}

void Publisher::read_on(Exchange& exchange) {
  HttpResponse& response = exchange.response;
  auto& [source, offset, size] = response.rest;
  const size_t count = std::min(size, kDownloadPiece);
  response.body.clear();
  response.body.reserve(count);
  read_range(*source, offset, count, [&](Bytes bytes) {
    response.body.append(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  });
  offset += count;
  size -= count;
}

}  // namespace deepwood::serve
