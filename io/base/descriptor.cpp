#include "io/base/descriptor.h"

#include <system_error>

#include "io/base/error.h"

namespace deepwood {

void fail_system(std::string_view path, std::string_view action, int code) {
  fail(ErrorKind::kIo, "{}: cannot {}: {}", path, action, std::generic_category().message(code));
}

}  // namespace deepwood
