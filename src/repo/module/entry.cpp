#include "io/base/module.h"
#include "src/repo/module/operations.h"

namespace deepwood::repo {
namespace {

constexpr Entry kEntry{add_version, set_tag, remove_named, collect_garbage, verify_repository};

}  // namespace
}  // namespace deepwood::repo

DEEPWOOD_MODULE(deepwood::repo::kEntry);
