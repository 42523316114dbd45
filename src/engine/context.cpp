#include "src/engine/context.h"

#include "io/base/host.h"

namespace deepwood {

Context::Context(const ContextOptions& options)
    : io(options.io),
      budget(options.memory != 0 ? options.memory : default_memory_budget()),
      cache(budget),
      threads(options.threads),
      rings(make_ring_pool()),
      devices(options.device, options.device_memory, options.driver) {}

}  // namespace deepwood
