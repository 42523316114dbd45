#include "tools/serve/server/connection.h"

#include <fmt/format.h>

#include <array>
#include <boost/asio/dispatch.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/write.hpp>
#include <ctime>
#include <utility>

#include "io/base/aligned_buffer.h"
#include "io/base/size.h"
#include "src/rows/text.h"
#include "tools/serve/log.h"

namespace deepwood::serve {
namespace {

namespace http = boost::beast::http;
using boost::system::error_code;
using namespace std::chrono_literals;

constexpr size_t kMostHeadBytes = size_t{16} << 10;
constexpr size_t kShortRead = size_t{4} << 10;
constexpr size_t kLongRead = size_t{64} << 10;
constexpr auto kTick = 100ms;
// A request may be on its way just as a drain begins.
constexpr auto kIdleWhileDraining = 200ms;
// Closing with input unread resets the connection, and the client may then lose the response.
constexpr auto kLongestLinger = 5s;

template <class Text>
std::string_view standard_view(const Text& text) {
  return {text.data(), text.size()};
}

[[noreturn]] void refuse_size(size_t limit) {
  throw Refusal(413, fmt::format("the body is larger than the limit of {}", format_size(limit)));
}

}  // namespace

Loop::Loop(Shared& shared) : shared_(shared) {
  tick();
  thread_ = std::jthread([this] { io_.run(); });
}

Loop::~Loop() { io_.stop(); }

void Loop::adopt(Socket socket, bool admitted) {
  asio::post(io_, [this, admitted, socket = std::move(socket)]() mutable {
    const auto connection = std::make_shared<Connection>(*this, std::move(socket), admitted);
    connections_.insert(connection);
    connection->start();
  });
}

void Loop::begin_draining() {
  asio::post(io_, [this] { draining_since_ = Clock::now(); });
}

// One timer for all, since one for each operation would cost more than scoring a row does.
void Loop::tick() {
  const time_t seconds = time(nullptr);
  tm parts{};
  std::array<char, 32> date{};
  std::strftime(date.data(), date.size(), "%a, %d %b %Y %T GMT", gmtime_r(&seconds, &parts));
  date_ = date.data();
  const Clock::time_point now = Clock::now();
  for (auto next = connections_.begin(); next != connections_.end();) {
    const std::shared_ptr<Connection> connection = *next++;
    connection->check_time(now);
  }
  timer_.expires_after(kTick);
  timer_.async_wait([this](error_code) { tick(); });
}

void Loop::submit_soon(std::shared_ptr<Task> task) {
  arrived_.push_back(std::move(task));
  if (arrived_.size() > 1) return;
  asio::post(io_, [this] { shared_.dispatcher.submit(std::exchange(arrived_, {})); });
}

Connection::Connection(Loop& loop, Socket socket, bool admitted)
    : loop_(loop),
      options_(loop.shared_.options),
      service_(loop.shared_.service),
      socket_(std::move(socket)),
      admitted_(admitted) {}

void Connection::start() {
  error_code ignored;
  socket_.set_option(asio::ip::tcp::no_delay(true), ignored);
  if (admitted_) return read();
  begin_request();
  exchange_->refuse(
      429, fmt::format("the server has its limit of {} connections", options_.max_connections));
  respond();
}

void Connection::check_time(Clock::time_point now) {
  const Clock::duration spent = now - since_;
  const auto& draining = loop_.draining_since_;
  if (state_ == State::kScoring) return;
  if (state_ == State::kReading && spent > options_.idle_timeout) {
    exchange_->refuse(408, fmt::format("the request did not arrive within {} seconds",
                                       options_.idle_timeout.count()));
    return respond();
  }
  if (spent > (state_ == State::kLingering ? kLongestLinger : options_.idle_timeout) ||
      (state_ == State::kIdle && draining && now - *draining > kIdleWhileDraining)) {
    close();
  }
}

void Connection::enter(State state) {
  state_ = state;
  since_ = Clock::now();
}

void Connection::begin_request() {
  enter(State::kReading);
  exchange_.emplace(service_.request_memory());
  parser_.emplace();
  parser_->header_limit(kMostHeadBytes);
  parser_->body_limit(UINT64_MAX);  // until routing has told whose request it is
  charged_body_ = 0;
}

void Connection::read() {
  if (std::exchange(is_reading_, true)) return;
  const bool expects_much = state_ == State::kLingering || charged_body_ > kLongRead;
  socket_.async_read_some(input_.prepare(expects_much ? kLongRead : kShortRead),
                          [this, self = shared_from_this()](error_code error, size_t bytes) {
                            is_reading_ = false;
                            if (error) return close();
                            if (state_ == State::kLingering) return read();
                            input_.commit(bytes);
                            if (state_ == State::kIdle || state_ == State::kReading) advance();
                          });
}

void Connection::advance() {
  if (state_ == State::kIdle) begin_request();
  try {
    if (!parse()) return read();
  } catch (const std::exception& error) {
    exchange_->refuse(error);
  }
  if (exchange_->is_answered()) return respond();
  exchange_->request.body = std::move(parser_->get().body());
  state_ = State::kScoring;
  loop_.submit_soon(shared_from_this());
}

// False if it needs more input.
bool Connection::parse() {
  while (!parser_->is_done()) {
    if (input_.size() == 0) return false;
    const bool had_head = parser_->is_header_done();
    error_code error;
    input_.consume(parser_->put(input_.data(), error));
    // Beast limits the head, but not the line that opens a chunk.
    const bool wants_more = error == http::error::need_more && input_.size() <= kMostHeadBytes;
    if (error && !wants_more) refuse_syntax(error);
    if (const size_t held = parser_->get().body().capacity();
        parser_->chunked() && held > charged_body_) {
      exchange_->memory.take(held - std::exchange(charged_body_, held));
    }
    if (wants_more) return false;
    if (!had_head && parser_->is_header_done() && !take_head()) break;
  }
  return true;
}

void Connection::refuse_syntax(const error_code& error) const {
  if (error == http::error::body_limit) refuse_size(service_.options().max_body);
  if (error == http::error::header_limit || error == http::error::need_more) {
    throw Refusal(
        431, fmt::format("the head is larger than the limit of {}", format_size(kMostHeadBytes)));
  }
  throw Refusal(400, fmt::format("the request is not HTTP/1.1: {}", error.message()));
}

// False if the body is not worth reading.
bool Connection::take_head() {
  const auto& head = parser_->get();
  HttpRequest& request = exchange_->request;
  request.method = standard_view(head.method_string());
  request.target = standard_view(head.target());
  for (const auto& field : head) {
    request.headers.emplace_back(folded(standard_view(field.name_string())),
                                 standard_view(field.value()));
  }
  // A proxy might put the end of such a body elsewhere, so the connection must end with it.
  if (const std::string_view coding = request.header("transfer-encoding");
      !coding.empty() && folded(coding) != "chunked") {
    parser_.emplace();
    throw Refusal(400, "the only Transfer-Encoding is chunked");
  }
  service_.route(*exchange_);
  if (parser_->is_done()) return true;

  const size_t length = parser_->content_length().value_or(0);
  const bool awaits_leave = folded(request.header("expect")) == "100-continue";
  if (exchange_->is_answered() && (awaits_leave || parser_->chunked() || length > kShortRead)) {
    return false;
  }
  if (!exchange_->is_answered()) {
    const size_t limit = service_.options().max_body;
    if (length > limit) refuse_size(limit);
    parser_->body_limit(limit);
    exchange_->memory.take(charged_body_ = length);
    std::string& body = parser_->get().body();
    body.reserve(length);
    prefer_huge_pages(body.data(), length);
  }
  if (awaits_leave) {
    constexpr std::string_view kContinue = "HTTP/1.1 100 Continue\r\n\r\n";
    const ssize_t sent = send(socket_.native_handle(), kContinue.data(), kContinue.size(),
                              MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent != std::ssize(kContinue)) throw Refusal(400, "earlier responses are unread");
  }
  parser_->eager(true);
  return true;
}

void Connection::done() {
  asio::dispatch(loop_.io_, [this, self = shared_from_this()] {
    if (!std::exchange(is_streaming_, false)) return respond();
    // It is too late for a status, so a short body tells the client of a failure.
    exchange_->response.error.empty() ? write() : close();
  });
}

void Connection::respond() {
  Exchange& exchange = *exchange_;
  const HttpResponse& response = exchange.response;
  service_.finish(exchange);
  if (options_.logs_requests) {
    log(Level::kInfo, "request",
        {{"status", static_cast<double>(response.status)},
         {"model", exchange.model ? std::string_view(exchange.model->name()) : ""},
         {"hash", exchange.model ? std::string_view(exchange.model->hash()) : ""},
         {"seconds", exchange.seconds()}});
  }
  // A slow reader holds its response, and nothing else.
  exchange.model.reset();
  std::string().swap(exchange.request.body);
  std::string().swap(parser_->get().body());
  if (response.rest.size == 0) exchange.memory.keep_only(response.body.capacity());

  keeps_alive_ = parser_->is_done() && parser_->keep_alive() && !loop_.draining_since_;
  head_.clear();
  fmt::format_to(std::back_inserter(head_),
                 "HTTP/1.1 {} {}\r\nDate: {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n",
                 response.status,
                 standard_view(http::obsolete_reason(http::int_to_status(response.status))),
                 loop_.date_, response.content_type, response.body.size() + response.rest.size);
  for (const auto& [name, value] : response.headers) {
    head_.append(name).append(": ").append(value).append("\r\n");
  }
  head_ += !keeps_alive_                   ? "Connection: close\r\n\r\n"
           : parser_->get().version() < 11 ? "Connection: keep-alive\r\n\r\n"
                                           : "\r\n";
  if (exchange.request.method == "HEAD") exchange.response = {};
  write();
}

void Connection::write() {
  enter(State::kWriting);
  const std::string& body = exchange_->response.body;
  asio::async_write(socket_,
                    std::array{asio::const_buffer(head_.data(), head_.size()),
                               asio::const_buffer(body.data(), body.size())},
                    [self = shared_from_this()](error_code error, size_t) {
                      error ? self->close() : self->after_write();
                    });
}

void Connection::after_write() {
  if (state_ == State::kClosed) return;
  if (exchange_->response.rest.size > 0) {
    head_.clear();
    is_streaming_ = true;
    state_ = State::kScoring;
    return loop_.submit_soon(shared_from_this());
  }
  const bool read_all = parser_->is_done();
  exchange_.reset();
  parser_.reset();
  if (keeps_alive_) {
    enter(State::kIdle);
    if (input_.capacity() > 2 * kShortRead) input_.shrink_to_fit();
    return input_.size() > 0 ? advance() : read();
  }
  if (read_all && input_.size() == 0) return close();
  error_code ignored;
  socket_.shutdown(Socket::shutdown_send, ignored);
  enter(State::kLingering);
  read();
}

void Connection::close() {
  if (std::exchange(state_, State::kClosed) == State::kClosed) return;
  if (admitted_) --service_.counters().connections;
  error_code ignored;
  socket_.close(ignored);
  loop_.connections_.erase(shared_from_this());
  --loop_.shared_.sockets;
}

}  // namespace deepwood::serve
