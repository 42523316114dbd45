#include "tools/serve/metadata.h"

#include <utility>

#include "src/rows/files/csv_categories.h"
#include "tools/serve/json_text.h"
#include "tools/serve/write_answers.h"

namespace deepwood::serve {
namespace {

// Whether rounding the input to float32 could change an answer.
std::string_view input_datatype(const Schema& schema) {
  const bool rounds_first =
      schema.keys == Precision::kFloat32 && schema.raw_columns.empty() && schema.transforms.empty();
  return rounds_first ? "FP32" : "FP64";
}

std::string strings_json(std::span<const std::string> texts) {
  std::string json = "[";
  for (const std::string& text : texts) add_json_item(json, json_string(text));
  return json + ']';
}

std::string columns_json(const Schema& schema) {
  constexpr size_t kMostCategoriesListed = 1000;
  std::string json = "[";
  for (const Column& column : schema.columns) {
    add_json_item(json, fmt::format(R"({{"name":{},"datatype":"{}","categorical":{})",
                                    json_string(column.name),
                                    holds_text(column) ? "BYTES" : input_datatype(schema),
                                    column.coding != Coding::kNumber));
    if (has_codes(column) && column.names.size() + column.values.size() <= kMostCategoriesListed) {
      json += ",\"categories\":[";
      for (const std::string& name : column.names) add_json_item(json, json_string(name));
      for (const double value : column.values) {
        add_json_item(json, "");
        put_json_number(json, value);
      }
      json += ']';
    }
    json += '}';
  }
  return json + ']';
}

// `describe` gives a tensor's object from its name, its datatype and its width.
template <class Describe>
std::pair<std::string, std::string> tensors_json(const ServedModel& model, Describe describe) {
  const Schema& schema = model.engine().schema();
  std::string outputs = "[";
  for (const NamedOutput& each : model.outputs()) {
    add_json_item(outputs, describe(each.tensor, datatype_of(each.shape), each.shape.width));
  }
  return {'[' + describe("input__0", input_datatype(schema), schema.columns.size()) + ']',
          outputs + ']'};
}

}  // namespace

std::string server_metadata() {
  return R"({"name":"deepwood","version":")" DEEPWOOD_VERSION
         R"(","extensions":["binary_tensor_data","model_configuration"]})";
}

std::string model_metadata(const ServedModel& model) {
  const auto [inputs, outputs] =
      tensors_json(model, [](std::string_view name, std::string_view type, size_t width) {
        return fmt::format(R"({{"name":"{}","datatype":"{}","shape":[-1,{}]}})", name, type, width);
      });
  const Schema& schema = model.engine().schema();
  std::string labels = "[";
  for (const Target& target : schema.head.targets) {
    add_json_item(labels, strings_json(target.labels));
  }
  return fmt::format(R"({{"name":{},"versions":["{}"],"platform":"deepwood","ready":true,)"
                     R"("inputs":{},"outputs":{},"columns":{},"labels":{}]}})",
                     json_string(model.name()), model.hash(), inputs, outputs, columns_json(schema),
                     labels);
}

std::string model_configuration(const ServedModel& model, size_t max_rows) {
  const auto [inputs, outputs] =
      tensors_json(model, [](std::string_view name, std::string_view type, size_t width) {
        return fmt::format(R"({{"name":"{}","data_type":"TYPE_{}","dims":[{}]}})", name,
                           type == "BYTES" ? "STRING" : type, width);
      });
  return fmt::format(R"({{"name":{},"platform":"deepwood","backend":"deepwood",)"
                     R"("max_batch_size":{},"input":{},"output":{},"dynamic_batching":{{}}}})",
                     json_string(model.name()), max_rows, inputs, outputs);
}

std::string model_index(std::span<const Registry::Shared> models) {
  std::string json = "[";
  for (const Registry::Shared& model : models) {
    add_json_item(json, fmt::format(R"({{"name":{},"version":"{}","state":"READY"}})",
                                    json_string(model->name()), model->hash()));
  }
  return json + ']';
}

}  // namespace deepwood::serve
