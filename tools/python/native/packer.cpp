#include <string>
#include <vector>

#include "tools/python/native/binding.h"
#include "tools/python/native/rows.h"

namespace deepwood::python {
namespace {

// An attribute of `tree` that has a number for each node, or is None.
dw_array node_array(nb::handle tree, const char* name, size_t nodes) {
  const nb::object given = tree.attr(name);
  if (given.is_none()) return {};
  PyArrayObject* array = as_array(given, 1);
  if (static_cast<size_t>(PyArray_DIM(array, 0)) != nodes) {
    throw nb::value_error("the arrays of a tree differ in length");
  }
  return {PyArray_DATA(array), require_number_type(array), PyArray_STRIDE(array, 0)};
}

class Packer {
 public:
  Packer(const nb::bytes& path, size_t memory, uint32_t block_size, bool compress,
         nb::handle sample, uint32_t layout, uint32_t workload)
      : sample_(nb::borrow(sample)) {
    dw_pack_options options{};
    options.size = sizeof options;
    options.memory = memory;
    options.block_size = block_size;
    options.compress = compress;
    options.layout = layout;
    options.workload = workload;
    if (nb::isinstance<nb::bytes>(sample)) {
      options.sample_file = nb::borrow<nb::bytes>(sample).c_str();
    } else if (!sample.is_none()) {
      options.sample = &nb::cast<const Rows&>(sample).view();
    }
    dw_packer* packer = nullptr;
    check(dw_packer_create(path.c_str(), &options, &packer));
    handle_.reset(packer);
  }

  // Returns the notices.
  nb::list add_file(const nb::bytes& path, int64_t iterations, nb::handle missing,
                    dw_unknown unknown) {
    struct Call {
      Signals signals;
      std::vector<std::string> notices;
    } call;
    const double marker = missing.is_none() ? 0 : nb::cast<double>(missing);
    dw_import_options options{};
    options.size = sizeof options;
    options.iterations = iterations;
    options.missing = missing.is_none() ? nullptr : &marker;
    options.unknown = unknown;
    options.on_notice = [](void* user, const char* notice) {
      static_cast<Call*>(user)->notices.emplace_back(notice);
    };
    options.on_progress = [](void* user, double) -> int {
      return static_cast<Call*>(user)->signals.raised();
    };
    options.user = &call;
    const char* name = path.c_str();
    run_released([&] { return dw_packer_add_file(handle_.get(), name, &options); });
    nb::list notices;
    for (const std::string& notice : call.notices) notices.append(nb::bytes(notice.c_str()));
    return notices;
  }

  // `tree` is a named tuple, and so keeps its arrays alive.
  void add_tree(const nb::tuple& tree) {
    PyArrayObject* values = as_array(tree.attr("values"), 2);
    const std::optional<dw_matrix> matrix = view_matrix(values);
    if (!matrix) nb::raise_type_error("the values of a tree must be numbers");
    dw_tree view{};
    view.size = sizeof view;
    view.nodes = PyArray_DIM(values, 0);
    view.values = *matrix;
    view.left = node_array(tree, "left", view.nodes);
    view.right = node_array(tree, "right", view.nodes);
    view.column = node_array(tree, "column", view.nodes);
    view.threshold = node_array(tree, "threshold", view.nodes);
    view.missing_left = node_array(tree, "missing_left", view.nodes);
    view.cover = node_array(tree, "cover", view.nodes);
    view.set = node_array(tree, "set", view.nodes);
    if (view.set.data != nullptr) {
      PyArrayObject* sets = as_array(tree.attr("sets"), 2);
      if (!PyArray_ISCARRAY_RO(sets) || number_type(sets) != DW_UINT8) {
        nb::raise_type_error("the sets of a tree must be contiguous bytes");
      }
      view.sets = static_cast<const uint8_t*>(PyArray_DATA(sets));
      view.set_count = PyArray_DIM(sets, 0);
      view.set_bytes = PyArray_DIM(sets, 1);
    }
    view.output = nb::cast<uint32_t>(tree.attr("output"));
    const auto weight = nb::cast<double>(tree.attr("weight"));
    view.weight = &weight;
    run_released([&] { return dw_packer_add_tree(handle_.get(), &view); });
  }

  // `approve` gets the path of the finished file, and raises to keep it from appearing.
  void commit(nb::handle approve) {
    const auto call = [](void* user, const char* path) -> int {
      const nb::gil_scoped_acquire acquired;
      PyObject* result = PyObject_CallFunction(static_cast<PyObject*>(user), "y", path);
      Py_XDECREF(result);
      return result == nullptr;
    };
    run_released([&] { return dw_packer_commit_unless(handle_.get(), call, approve.ptr()); });
  }

  dw_packer* get() { return handle_.get(); }
  void close() { handle_.reset(); }

 private:
  nb::object sample_;
  Owned<dw_packer, dw_packer_free> handle_;
};

}  // namespace

void bind_packer(nb::module_& module) {
  nb::class_<Packer>(module, "Packer")
      .def(nb::init<const nb::bytes&, size_t, uint32_t, bool, nb::handle, uint32_t, uint32_t>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("add_file", &Packer::add_file, nb::arg(), nb::arg(), nb::arg().none(), nb::arg())
      .def("begin_model",
           [](Packer& packer, const char* json) {
             check(dw_packer_begin_model(packer.get(), json));
           })
      .def("add_tree", &Packer::add_tree)
      .def("end_model", [](Packer& packer) { check(dw_packer_end_model(packer.get())); })
      .def("amend",
           [](Packer& packer, const char* json) { check(dw_packer_amend(packer.get(), json)); })
      .def("commit", &Packer::commit)
      .def("close", &Packer::close);
}

}  // namespace deepwood::python
