#pragma once

#include <string>
#include <vector>

#include "io/file_source.h"
#include "tools/serve/exchange.h"

namespace deepwood::serve {

// Hands out the versions of a repository's models as .wood files, whole or by ranges, so that other
// hosts can open them as remote models. It keeps no state, and is thread-safe.
class Publisher {
 public:
  // Publishes those locations that are whole repositories, and throws kInvalidArgument if none is.
  // One model alone could not be kept apart, since its pages may hold other models' trees too.
  explicit Publisher(const std::vector<std::string>& locations);

  // `wanted` is NAME, NAME@NUMBER or NAME@TAG, or empty for the list. Both may block.
  void answer(Exchange& exchange, const std::string& wanted) const;
  // Replaces the response's body by its next piece.
  static void read_on(Exchange& exchange);

 private:
  void list(Exchange& exchange) const;

  std::vector<std::string> repositories_;
  std::shared_ptr<RingPool> rings_ = make_ring_pool();
};

}  // namespace deepwood::serve
