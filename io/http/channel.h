#pragma once

#include <list>

#include "io/base/fork.h"
#include "io/http/exchange.h"

namespace deepwood::http {

class Client;
struct Job;

// One thread's exchanges in flight. They run on a thread that the whole process shares, with its
// connections, so that models and callers do not each pay for handshakes and sockets. A forked
// child gets its own. Destruction abandons the exchanges, and no buffer is written after it.
class Channel {
 public:
  // Its exchanges wait while `connections` are under way to their server, from any channel.
  Channel(size_t connections, Clock::duration timeout);
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;
  ~Channel();

  // `exchange` stays in place until `next` returns it, or the channel is gone.
  void start(Exchange& exchange, Clock::duration delay = {});
  // Waits for one to end, well or badly.
  Exchange& next();

 private:
  friend class Client;

  Client& client_;
  size_t connections_;
  Clock::duration timeout_;
  // Guarded by the client's mutex.
  size_t running_ = 0;
  bool abandoned_ = false;
  std::list<Job> ended_;
  ForkSafeCondition changed_;
};

}  // namespace deepwood::http
