#include "src/repo/repository.h"

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "io/open_source.h"
#include "src/api/boundary.h"
#include "tools/python/native/binding.h"

namespace deepwood::python {
namespace {

// Without the GIL, and until Ctrl-C.
template <class Work>
auto with_access(repo::Access access, const Work& work) {
  Signals signals;
  access.poll = [&] {
    if (signals.raised()) fail(ErrorKind::kCancelled, "interrupted");
  };
  decltype(work(access)) result{};
  run_released([&] { return api::guarded([&] { result = work(access); }); });
  return result;
}

// Messages hold paths, which need not be UTF-8.
nb::list as_bytes(const std::vector<std::string>& messages) {
  nb::list list;
  for (const std::string& message : messages) list.append(nb::bytes(message.c_str()));
  return list;
}

nb::tuple add_version(const repo::Access& given, const std::string& name, const nb::bytes& model,
                      std::vector<std::string> tags, bool shares) {
  std::ranges::sort(tags);
  tags.erase(std::unique(tags.begin(), tags.end()), tags.end());
  std::vector<std::string> notices;
  const std::string location = model.c_str();
  const std::string listed = with_access(given, [&](repo::Access& access) {
    access.on_notice = [&](const std::string& notice) { notices.push_back(notice); };
    return repo::to_json({{name, repo::add_model(access, {name, tags, shares}, location), tags}});
  });
  return nb::make_tuple(listed, as_bytes(notices));
}

void export_version(const repo::Access& given, const std::string& version, const nb::bytes& path,
                    int layout) {
  const std::string output = path.c_str();
  std::optional<Layout> chosen;
  if (layout != DW_LAYOUT_AUTO)
    chosen = layout == DW_LAYOUT_TREX ? Layout::kTrex : Layout::kBlockset;
  with_access(given, [&](const repo::Access& access) {
    repo::export_model(access, parse_selector(version), output, chosen);
    return true;
  });
}

}  // namespace

void bind_repository(nb::module_& module) {
  module.def("pinned_version", [](const nb::bytes& location) -> nb::object {
    if (!in_repository(location.c_str())) return nb::none();
    std::string pinned;
    check(api::guarded([&] { pinned = pinned_location(location.c_str()); }));
    return nb::bytes(pinned.c_str());
  });
  module.def("is_packed", [](const nb::bytes& model) { return repo::is_packed(model.c_str()); });

  using repo::Access;
  nb::class_<Access>(module, "Repository")
      .def("__init__",
           [](Access* self, const nb::bytes& path, size_t memory, double wait) {
             new (self) Access{path.c_str(), memory, std::chrono::duration<double>(wait)};
           })
      .def("add", add_version)
      .def("export", export_version)
      .def("list",
           [](const Access& given, const std::string& name) {
             return with_access(given, [&](const Access& access) {
               return repo::to_json(repo::list_versions(access.repository, name));
             });
           })
      .def("tag",
           [](const Access& given, const std::string& version, const std::string& tag) {
             return with_access(given, [&](const Access& access) {
               return repo::writer().tag(access, parse_selector(version), tag);
             });
           })
      .def("remove",
           [](const Access& given, const std::string& what, bool all) {
             with_access(given, [&](const Access& access) {
               repo::writer().remove(access, what, all);
               return true;
             });
           })
      .def("gc",
           [](const Access& given) {
             const repo::Collected collected = with_access(given, [](const Access& access) {
               return repo::writer().collect_garbage(access);
             });
             return nb::make_tuple(collected.freed_bytes, collected.freed_trees,
                                   collected.kept_bytes);
           })
      .def("verify", [](const Access& given) {
        const repo::Verified verified =
            with_access(given, [](const Access& access) { return repo::writer().verify(access); });
        return nb::make_tuple(verified.versions, verified.stored_trees, as_bytes(verified.faults));
      });
}

}  // namespace deepwood::python
