#include "io/base/descriptor.h"

#include <system_error>

#include "io/base/error.h"
#include "io/base/location.h"

namespace deepwood {

void fail_system(std::string_view path, std::string_view action, int code) {
  if (is_remote(path)) {
    fail(ErrorKind::kIo,
         "{}: cannot {}: only a .wood file can be read from a URL; use a local file",
         location_name(path), action);
  }
  fail(ErrorKind::kIo, "{}: cannot {}: {}", path, action, std::generic_category().message(code));
}

}  // namespace deepwood
