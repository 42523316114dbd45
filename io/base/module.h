#pragma once

#include <string_view>

// A module is the shared library libdeepwood_NAME.so. It holds what needs a large or rare library,
// so that nothing else pays to load that. It is found relative to the program or library that loads
// it, or in the folder that DEEPWOOD_MODULE_PATH names. It is never unloaded.
namespace deepwood {

// Throws kUnsupported, with `purpose` and what is missing, if the module, or a library that it
// needs, cannot be loaded or belongs to another version.
const void* module_entry(std::string_view name, std::string_view purpose);

// What the module gave to DEEPWOOD_MODULE.
template <class Entry>
const Entry& load_module(std::string_view name, std::string_view purpose) {
  return *static_cast<const Entry*>(module_entry(name, purpose));
}

struct ModuleExport {
  const char* version;
  const void* entry;
};

}  // namespace deepwood

// Once in each module. `entry` is a constant, such as a struct of function pointers.
#define DEEPWOOD_MODULE(entry)                                                               \
  extern "C" [[gnu::visibility("default")]] const deepwood::ModuleExport deepwood_module = { \
      DEEPWOOD_VERSION, &(entry)}
