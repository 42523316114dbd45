#pragma once

#include <cstdlib>
#include <string>

namespace deepwood {

// Empty if the variable is not set, or if the process has privileges that its caller lacks.
inline std::string environment_value(const char* name) {
  const char* value = secure_getenv(name);
  return value != nullptr ? value : "";
}

}  // namespace deepwood
