#include <string>

#include "tools/python/native/binding.h"

namespace deepwood::python {
namespace {

struct Context {
  Owned<dw_context, dw_context_free> handle;
};

// Names and labels are as the model's file had them, which need not be UTF-8.
nb::object to_str(dw_text text) {
  PyObject* made = PyUnicode_DecodeUTF8(text.data, static_cast<Py_ssize_t>(text.length), "replace");
  if (made == nullptr) throw nb::python_error();
  return nb::steal(made);
}

template <class Struct>
Struct sized() {
  Struct value{};
  value.size = sizeof value;
  return value;
}

dw_model_info info_of(const Model& model) {
  auto info = sized<dw_model_info>();
  check(dw_model_get_info(model.handle.get(), &info));
  return info;
}

nb::list column_names(const Model& model) {
  nb::list all;
  for (size_t c = 0, count = info_of(model).columns; c < count; ++c) {
    auto info = sized<dw_column_info>();
    check(dw_model_column(model.handle.get(), c, &info));
    all.append(to_str(info.name));
  }
  return all;
}

nb::list targets(const Model& model) {
  nb::list all;
  for (size_t t = 0, count = info_of(model).targets; t < count; ++t) {
    auto info = sized<dw_target_info>();
    check(dw_model_target(model.handle.get(), t, &info));
    nb::list labels;
    for (size_t position = 0; position < info.labels; ++position) {
      dw_text label{};
      check(dw_model_label(model.handle.get(), t, position, &label));
      labels.append(to_str(label));
    }
    all.append(nb::make_tuple(info.label_type, labels));
  }
  return all;
}

nb::dict properties(const Model& model) {
  nb::dict all;
  for (size_t p = 0, count = info_of(model).properties; p < count; ++p) {
    dw_text key{};
    dw_text value{};
    check(dw_model_property(model.handle.get(), p, &key, &value));
    all[to_str(key)] = to_str(value);
  }
  return all;
}

template <auto Write>
nb::object report(const Model& model) {
  std::string text;
  size_t length = 4096;
  // Another thread's predictions can lengthen the text between two calls.
  while (length >= text.size()) {
    text.resize(length + 1);
    run_released([&] { return Write(model.handle.get(), text.data(), text.size(), &length); });
  }
  return to_str({text.data(), length});
}

void verify(const Model& model) {
  Signals signals;
  const auto progress = [](void* user, double) -> int {
    return static_cast<Signals*>(user)->raised();
  };
  run_released([&] { return dw_model_verify(model.handle.get(), progress, &signals); });
}

}  // namespace

void bind_model(nb::module_& module) {
  nb::class_<Context>(module, "Context")
      .def("__init__", [](Context* self, size_t memory, size_t threads, dw_io io, dw_device device,
                          size_t device_memory) {
        const dw_context_options options{sizeof options, memory,       threads, io,
                                         device,         device_memory};
        dw_context* context = nullptr;
        check(dw_context_create(&options, &context));
        new (self) Context{decltype(Context::handle)(context)};
      });

  nb::class_<Model>(module, "Model")
      .def("__init__",
           [](Model* self, const Context& context, const nb::bytes& path) {
             const char* name = path.c_str();
             dw_model* model = nullptr;
             run_released([&] { return dw_model_open(context.handle.get(), name, &model); });
             new (self) Model{decltype(Model::handle)(model)};
           })
      .def("column_names", column_names)
      .def("targets", targets)
      .def("properties", properties)
      .def("scores_are_float32",
           [](const Model& model) { return info_of(model).score_type == DW_FLOAT32; })
      .def("width",
           [](const Model& model, dw_output output) {
             size_t width = 0;
             check(dw_model_width(model.handle.get(), output, &width));
             return width;
           })
      .def("inspect_json", report<dw_model_inspect_json>)
      .def("stats_json", report<dw_model_stats_json>)
      .def("verify", verify);
}

}  // namespace deepwood::python
