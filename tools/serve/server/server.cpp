#include <malloc.h>
#include <sys/resource.h>

#include <algorithm>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <cstdlib>
#include <deque>

#include "io/base/error.h"
#include "io/base/module.h"
#include "tools/serve/log.h"
#include "tools/serve/server/connection.h"
#include "tools/serve/server/watcher.h"

namespace deepwood::serve {
namespace {

using asio::ip::tcp;
using Acceptor = asio::basic_socket_acceptor<tcp, Executor>;

// Sockets beyond the limit that may be open, so as to be told of it.
constexpr size_t kMostTurnedAway = 256;
constexpr std::chrono::milliseconds kPause{20};

void raise_limit_on_files() {
  rlimit files{};
  if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

// Left alone, malloc keeps tens of megabytes of what each thread frees, which no budget counts.
void limit_what_malloc_keeps(size_t bytes_a_thread) {
  const auto bytes = static_cast<int>(std::clamp<size_t>(bytes_a_thread, 128 << 10, 16 << 20));
  mallopt(M_MMAP_THRESHOLD, bytes);
  mallopt(M_TRIM_THRESHOLD, bytes);
}

// Runs a step of setting up the listening socket.
template <class Step>
void while_listening(const ServerOptions& options, Step step) {
  try {
    step();
  } catch (const boost::system::system_error& error) {
    fail(ErrorKind::kIo, "cannot listen on {}, port {}: {}", options.host, options.port,
         error.code().message());
  }
}

// Before the models load, so that a port in use is told at once.
Acceptor bound_acceptor(asio::io_context& io, const ServerOptions& options) {
  boost::system::error_code error;
  const asio::ip::address address =
      asio::ip::make_address(options.host == "localhost" ? "127.0.0.1" : options.host, error);
  if (error) {
    fail(ErrorKind::kInvalidArgument, "--host must be an IP address, such as 0.0.0.0 or ::");
  }
  Acceptor acceptor(io);
  while_listening(options, [&] {
    const tcp::endpoint endpoint(address, options.port);
    acceptor.open(endpoint.protocol());
    acceptor.set_option(Acceptor::reuse_address(true));
    acceptor.non_blocking(true);
    acceptor.bind(endpoint);
  });
  return acceptor;
}

// Its own thread accepts connections and takes signals.
class Server {
 public:
  explicit Server(const ServerOptions& options)
      : options_(options),
        acceptor_(bound_acceptor(io_, options)),
        service_(options.service, models_at(options.service.locations)),
        // The spare ones keep a model that waits for its disk or its host from stopping the rest.
        dispatcher_(service_, threads() + 2, options.max_queue),
        watcher_(service_.registry(), options.poll_interval) {
    limit_what_malloc_keeps(service_.request_memory().limit / (16 * threads()));
    for (size_t i = 0; i < threads(); ++i) loops_.emplace_back(shared_);
  }

  void run() {
    while_listening(options_, [&] { acceptor_.listen(); });
    const tcp::endpoint local = acceptor_.local_endpoint();
    if (!local.address().is_loopback() && options_.service.token.empty()) {
      log(Level::kWarning, "open to all",
          {{"cause", "there is no token, so whoever can reach the port can use the models"}});
    }
    const std::string host = local.address().to_string();
    log(Level::kInfo, "listening",
        {{"url", local.address().is_v6() ? fmt::format("http://[{}]:{}", host, local.port())
                                         : fmt::format("http://{}:{}", host, local.port())}});
    await_connections();
    await_signal();
    io_.run();
    log(Level::kInfo, "stopped");
  }

 private:
  size_t threads() { return service_.registry().context().threads.size(); }

  void await_connections() {
    acceptor_.async_wait(Acceptor::wait_read, [this](boost::system::error_code) {
      if (!acceptor_.is_open()) return;
      // With no descriptor to spare, say, the waiting connection would wake this again at once.
      if (!accept_waiting()) std::this_thread::sleep_for(kPause);
      await_connections();
    });
  }

  // False after a failure. A flood cannot keep it from the signals for long.
  bool accept_waiting() {
    for (int i = 0; i < Acceptor::max_listen_connections; ++i) {
      Loop& loop = loops_[accepted_ % loops_.size()];
      Socket socket(loop.executor());
      boost::system::error_code error;
      acceptor_.accept(socket, error);
      if (error) return error == asio::error::would_block;
      ++accepted_;
      if (shared_.sockets >= options_.max_connections + kMostTurnedAway) continue;
      Count& connections = service_.counters().connections;
      const bool admitted = connections < options_.max_connections;
      if (admitted) ++connections;
      ++shared_.sockets;
      loop.adopt(std::move(socket), admitted);
    }
    return true;
  }

  void await_signal() {
    signals_.async_wait([this](boost::system::error_code, int signal) {
      if (signal == SIGHUP) {
        watcher_.look_now();
      } else if (acceptor_.is_open()) {
        begin_draining();
      } else {
        abandon("a second signal came");
      }
      await_signal();
    });
  }

  void begin_draining() {
    service_.begin_draining();
    watcher_.stop();
    accept_waiting();
    acceptor_.close();
    for (Loop& loop : loops_) loop.begin_draining();
    log(Level::kInfo, "draining");
    await_drained(Clock::now() + options_.drain_timeout);
  }

  void await_drained(Clock::time_point deadline) {
    if (shared_.sockets == 0 && watcher_.has_stopped()) return io_.stop();
    if (Clock::now() > deadline) abandon("the time to drain ran out");
    timer_.expires_after(kPause);
    timer_.async_wait([this, deadline](boost::system::error_code) { await_drained(deadline); });
  }

  // Threads may be stuck in a read, so nothing is joined.
  [[noreturn]] void abandon(std::string_view cause) {
    const size_t open = service_.counters().connections;
    log(open > 0 ? Level::kError : Level::kInfo, "stopped",
        {{"cause", cause}, {"connections", static_cast<double>(open)}});
    std::_Exit(open > 0 ? EXIT_FAILURE : EXIT_SUCCESS);
  }

  const ServerOptions& options_;
  asio::io_context io_{1};
  Acceptor acceptor_;
  Service service_;
  std::deque<Loop> loops_;  // before the dispatcher, whose threads call them
  Dispatcher dispatcher_;
  Shared shared_{options_, service_, dispatcher_};
  Watcher watcher_;
  asio::basic_signal_set<Executor> signals_{io_, SIGTERM, SIGINT, SIGHUP};
  Timer timer_{io_};
  size_t accepted_ = 0;
};

void run_server(const ServerOptions& options) {
  raise_limit_on_files();
  Server(options).run();
}

constexpr Entry kServerEntry{run_server};

}  // namespace
}  // namespace deepwood::serve

DEEPWOOD_MODULE(deepwood::serve::kServerEntry);
