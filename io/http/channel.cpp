#include "io/http/channel.h"

#include <pthread.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <mutex>
#include <system_error>
#include <thread>
#include <utility>

#include "io/base/error.h"
#include "io/http/transfer.h"

namespace deepwood::http {

// Jobs move between lists by splicing, so that the client's thread cannot fail to hand one back.
struct Job {
  Exchange* exchange = nullptr;
  Channel* channel = nullptr;
  Clock::time_point start;
  size_t* server_load = nullptr;
  std::unique_ptr<Transfer> transfer;
};

// The thread that makes every call into libcurl's transfers. It lasts as long as the process, and
// sleeps without a timer when it has no work.
class Client {
 public:
  static Client& of_this_process() {
    const std::lock_guard lock(instance_mutex_);
    // A parent's is left alone: closing its connections would end them for the parent too.
    if (instance_ == nullptr || instance_->generation_ != fork_generation()) {
      instance_ = new Client;
    }
    return *instance_;
  }

  void start(Channel& channel, Exchange& exchange, Clock::duration delay) {
    const std::string name = server_of(exchange.address->url);
    const std::lock_guard lock(mutex_);
    Server& server = servers_[name];
    // A retry goes first, or a dead server would time out the whole queue between its attempts.
    const auto place = delay.count() > 0 ? server.waiting.begin() : server.waiting.end();
    server.waiting.insert(place,
                          {&exchange, &channel, Clock::now() + delay, &server.load, nullptr});
    ++channel.running_;
    wake();
  }

  Exchange& next(Channel& channel) {
    std::unique_lock lock(mutex_);
    while (channel.ended_.empty()) channel.changed_.wait(lock);
    Exchange& exchange = *channel.ended_.front().exchange;
    channel.ended_.pop_front();
    return exchange;
  }

  void abandon(Channel& channel) {
    std::unique_lock lock(mutex_);
    if (channel.running_ == 0) return;
    channel.abandoned_ = true;
    any_abandoned_ = true;
    wake();
    while (channel.running_ > 0) channel.changed_.wait(lock);
  }

 private:
  using Jobs = std::list<Job>;
  struct Server {
    size_t load = 0;  // transfers under way
    Jobs waiting;
  };

  Client() {
    constexpr long kKeptConnections = 256;
    if (curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK) {
      share_.reset(curl_share_init());
      multi_.reset(curl_multi_init());
    }
    if (!share_ || !multi_) fail(ErrorKind::kIo, "libcurl cannot start");
    curl_share_setopt(share_.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_SSL_SESSION);
    curl_multi_setopt(multi_.get(), CURLMOPT_MAXCONNECTS, kKeptConnections);
    try {
      std::thread([this] { run(); }).detach();
    } catch (const std::system_error& error) {
      fail(ErrorKind::kIo, "cannot start a thread for HTTP: {}", error.what());
    }
  }

  void wake() {
    if (std::exchange(woken_, true)) return;
    work_.notify(1);
    curl_multi_wakeup(multi_.get());
  }

  [[noreturn]] void run() {
    // Signals are the application's, and a broken connection must not raise SIGPIPE.
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, nullptr);
    pthread_setname_np(pthread_self(), "deepwood-http");
    for (;;) {
      const Clock::time_point next = step();
      if (next == Clock::time_point::max()) {
        std::unique_lock lock(mutex_);
        while (!woken_) work_.wait(lock);
      } else {
        const auto wait = std::chrono::ceil<std::chrono::milliseconds>(next - Clock::now());
        curl_multi_poll(multi_.get(), nullptr, 0, std::clamp<int>(wait.count(), 0, 1000), nullptr);
      }
    }
  }

  // Does all that needs no waiting, and says when there will be more.
  Clock::time_point step() {
    const std::lock_guard in_library(library_mutex_);
    // Taken first, so that a process that was stopped for a while reads before it sees a stall.
    const Clock::time_point now = Clock::now();
    int count = 0;
    curl_multi_perform(multi_.get(), &count);

    const std::lock_guard lock(mutex_);
    woken_ = false;
    while (const CURLMsg* message = curl_multi_info_read(multi_.get(), &count)) {
      const auto handle = [](const Job& job) { return job.transfer->handle(); };
      end(std::ranges::find(active_, message->easy_handle, handle), message->data.result);
    }
    for (auto job = active_.begin(); job != active_.end();) {
      const auto current = job++;
      if (current->channel->abandoned_ || current->transfer->deadline() <= now) {
        end(current, CURLE_OPERATION_TIMEDOUT);
      }
    }
    Clock::time_point next = Clock::time_point::max();
    for (auto& [name, server] : servers_) next = std::min(next, begin_waiting(server));
    any_abandoned_ = false;
    std::erase_if(servers_, [](const auto& entry) {
      return entry.second.load == 0 && entry.second.waiting.empty();
    });
    for (const Job& job : active_) next = std::min(next, job.transfer->deadline());
    return next;
  }

  // Returns when the first job that is backing off will be due. Such jobs keep their connections
  // idle, so that a server which asks for less gets less.
  Clock::time_point begin_waiting(Server& server) {
    const Clock::time_point now = Clock::now();
    Clock::time_point next = Clock::time_point::max();
    size_t resting = 0;
    for (auto job = server.waiting.begin(); job != server.waiting.end();) {
      const auto current = job++;
      if (current->channel->abandoned_) {
        hand_back(server.waiting, current);
      } else if (server.load + resting >= current->channel->connections_) {
        if (!any_abandoned_) break;
      } else if (current->start > now) {
        next = std::min(next, current->start);
        ++resting;
      } else {
        begin(server.waiting, current);
      }
    }
    return next;
  }

  void begin(Jobs& from, Jobs::iterator job) {
    job->exchange->reply = {};
    try {
      job->transfer =
          std::make_unique<Transfer>(*job->exchange, share_.get(), job->channel->timeout_);
      if (curl_multi_add_handle(multi_.get(), job->transfer->handle()) != CURLM_OK) {
        throw std::bad_alloc();
      }
    } catch (const std::exception&) {
      job->exchange->reply.thrown = std::current_exception();
      return hand_back(from, job);
    }
    ++*job->server_load;
    active_.splice(active_.end(), from, job);
  }

  void end(Jobs::iterator job, CURLcode result) {
    try {
      job->transfer->finish(result);
    } catch (const std::exception&) {
      job->exchange->reply.thrown = std::current_exception();
    }
    curl_multi_remove_handle(multi_.get(), job->transfer->handle());
    --*job->server_load;
    hand_back(active_, job);
  }

  static void hand_back(Jobs& from, Jobs::iterator job) {
    Channel& channel = *job->channel;
    job->transfer.reset();
    channel.ended_.splice(channel.ended_.end(), from, job);
    --channel.running_;
    channel.changed_.notify(1);
  }

  static inline ForkSafeMutex instance_mutex_;
  static inline Client* instance_ = nullptr;

  const uint32_t generation_ = fork_generation();
  std::unique_ptr<CURLSH, decltype(&curl_share_cleanup)> share_{nullptr, curl_share_cleanup};
  std::unique_ptr<CURLM, decltype(&curl_multi_cleanup)> multi_{nullptr, curl_multi_cleanup};
  Jobs active_;
  // `fork` waits for this, so that a child inherits none of the TLS library's locks.
  ForkSafeMutex library_mutex_;

  ForkSafeMutex mutex_;  // for what follows, and the channels
  ForkSafeCondition work_;
  std::map<std::string, Server> servers_;
  bool woken_ = false;
  bool any_abandoned_ = false;
};

Channel::Channel(size_t connections, Clock::duration timeout)
    : client_(Client::of_this_process()), connections_(connections), timeout_(timeout) {}

Channel::~Channel() { client_.abandon(*this); }

void Channel::start(Exchange& exchange, Clock::duration delay) {
  client_.start(*this, exchange, delay);
}

Exchange& Channel::next() {
  Exchange& exchange = client_.next(*this);
  if (exchange.reply.thrown) std::rethrow_exception(exchange.reply.thrown);
  return exchange;
}

}  // namespace deepwood::http
