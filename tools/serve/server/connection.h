#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/string_body.hpp>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <thread>
#include <unordered_set>

#include "tools/serve/server/dispatcher.h"

// HTTP/1.1 on Boost.Beast and Asio.
namespace deepwood::serve {

namespace asio = boost::asio;
// Naming the executor spares each operation the type-erased one's indirection.
using Executor = asio::io_context::executor_type;
using Socket = asio::basic_stream_socket<asio::ip::tcp, Executor>;
using Clock = std::chrono::steady_clock;
using Timer = asio::basic_waitable_timer<Clock, asio::wait_traits<Clock>, Executor>;

// What all connections share.
struct Shared {
  const ServerOptions& options;
  Service& service;
  Dispatcher& dispatcher;
  std::atomic<size_t> sockets{0};  // those being turned away too
};

class Connection;

// A thread, and the connections that it serves.
class Loop {
 public:
  explicit Loop(Shared& shared);
  ~Loop();

  // These are for any thread. A socket that is not `admitted` gets 429.
  Executor executor() { return io_.get_executor(); }
  void adopt(Socket socket, bool admitted);
  // From now on, each response is its connection's last, and idle connections soon close.
  void begin_draining();

 private:
  friend class Connection;

  void tick();
  // Requests that arrive in one turn of the loop are submitted together.
  void submit_soon(std::shared_ptr<Task> task);

  Shared& shared_;
  asio::io_context io_{1};
  Timer timer_{io_};
  std::string date_;
  std::optional<Clock::time_point> draining_since_;
  std::unordered_set<std::shared_ptr<Connection>> connections_;
  Dispatcher::Tasks arrived_;
  std::jthread thread_;
};

// Reads a request, answers it, and starts again. All but `done` runs on its loop's thread.
class Connection final : public Task, public std::enable_shared_from_this<Connection> {
 public:
  Connection(Loop& loop, Socket socket, bool admitted);

  void start();
  // Ends whatever has taken too long.
  void check_time(Clock::time_point now);

  Exchange& exchange() override { return *exchange_; }
  void done() override;

 private:
  enum class State : uint8_t { kIdle, kReading, kScoring, kWriting, kLingering, kClosed };

  void enter(State state);
  void begin_request();
  void read();
  void advance();
  bool parse();
  bool take_head();
  void refuse_syntax(const boost::system::error_code& error) const;
  void respond();
  void write();
  void after_write();
  void close();

  Loop& loop_;
  const ServerOptions& options_;
  Service& service_;
  Socket socket_;
  bool admitted_;
  State state_ = State::kIdle;
  Clock::time_point since_ = Clock::now();
  bool is_reading_ = false;
  boost::beast::flat_buffer input_;
  std::optional<boost::beast::http::request_parser<boost::beast::http::string_body>> parser_;
  std::optional<Exchange> exchange_;
  size_t charged_body_ = 0;
  std::string head_;  // of the response, until it is sent
  bool keeps_alive_ = false;
  bool is_streaming_ = false;  // the head is sent, and the dispatcher reads the next piece
};

}  // namespace deepwood::serve
