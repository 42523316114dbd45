#include "accel/cpu/isa.h"

#include <string>

#include "io/base/environment.h"
#include "io/base/error.h"

namespace deepwood {

std::vector<const Isa*> supported_isas() {
  std::vector<const Isa*> isas;
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2")) {
    if (__builtin_cpu_supports("avx512vbmi") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl")) {
      isas.push_back(&kAvx512);
    }
    isas.push_back(&kAvx2);
  }
#elif defined(__aarch64__)
  isas.push_back(&kNeon);
#endif
  isas.push_back(&kBaseline);
  return isas;
}

const Isa& choose_isa() {
  const std::string wanted = environment_value("DEEPWOOD_ISA");
  std::string names;
  for (const Isa* isa : supported_isas()) {
    if (wanted.empty() || isa->name == wanted) return *isa;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", isa->name);
  }
  fail(ErrorKind::kInvalidArgument, "DEEPWOOD_ISA is \"{}\", but this CPU runs only {}", wanted,
       names);
}

}  // namespace deepwood
