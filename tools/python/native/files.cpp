#include "io/atomic_file.h"
#include "io/base/size.h"
#include "io/open_source.h"
#include "src/api/boundary.h"
#include "tools/python/native/binding.h"

// What `python -m deepwood` shares with the native program, beside the C API.
namespace deepwood::python {

void bind_files(nb::module_& module) {
  module.def("parse_size", [](const char* text) {
    size_t bytes = 0;
    check(api::guarded([&] { bytes = parse_size(text); }));
    return bytes;
  });

  module.def("is_remote", [](const nb::bytes& location) { return is_remote(location.c_str()); });
  module.def("location_name", [](const nb::bytes& location) {
    return nb::bytes(location_name(location.c_str()).c_str());
  });

  nb::class_<AtomicFile>(module, "AtomicFile")
      .def("__init__",
           [](AtomicFile* self, const nb::bytes& path) {
             check(api::guarded([&] { new (self) AtomicFile(path.c_str()); }));
           })
      .def("append",
           [](AtomicFile& file, const nb::bytes& data) {
             const std::span bytes(static_cast<const std::byte*>(data.data()), data.size());
             check(api::guarded([&] { file.append(bytes); }));
           })
      .def("commit", [](AtomicFile& file) { check(api::guarded([&] { file.commit(); })); });
}

}  // namespace deepwood::python
