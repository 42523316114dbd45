#include "io/base/module.h"

#include <dlfcn.h>
#include <link.h>

#include <cstdlib>
#include <filesystem>
#include <vector>

#include "io/base/error.h"

namespace deepwood {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> module_folders() {
  const char* chosen = secure_getenv("DEEPWOOD_MODULE_PATH");
  if (chosen != nullptr && *chosen != '\0') return {chosen};
  Dl_info info;
  link_map* self = nullptr;
  dladdr1(reinterpret_cast<void*>(&module_entry), &info, reinterpret_cast<void**>(&self),
          RTLD_DL_LINKMAP);
  const bool in_program = self == nullptr || *self->l_name == '\0';
  std::error_code error;
  const fs::path file = fs::canonical(in_program ? "/proc/self/exe" : self->l_name, error);
  if (error) return {};
  const fs::path own = file.parent_path();
  return {own, own / "lib", own.parent_path() / "lib", own / "deepwood",
          (own / DEEPWOOD_MODULES_FROM_PROGRAM).lexically_normal()};
}

}  // namespace

const void* module_entry(std::string_view name, std::string_view purpose) {
  const std::string file = fmt::format("libdeepwood_{}.so", name);
  for (const fs::path& folder : module_folders()) {
    const fs::path path = folder / file;
    if (std::error_code error; !fs::exists(path, error)) continue;
    void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) {
      fail(ErrorKind::kUnsupported, "{} needs {}, which cannot be loaded: {}", purpose, file,
           dlerror());
    }
    const auto* found = static_cast<const ModuleExport*>(dlsym(library, "deepwood_module"));
    if (found == nullptr || std::string_view(found->version) != DEEPWOOD_VERSION) {
      fail(ErrorKind::kUnsupported, "{} does not belong to deepwood {}; install the one that does",
           path.string(), DEEPWOOD_VERSION);
    }
    return found->entry;
  }
  fail(ErrorKind::kUnsupported,
       "{} needs the module {}, which is not installed; docs/install.md says how to get it, and "
       "DEEPWOOD_MODULE_PATH can name its folder",
       purpose, file);
}

}  // namespace deepwood
