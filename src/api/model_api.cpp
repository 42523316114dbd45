#include <algorithm>
#include <limits>
#include <string>
#include <vector>

#include "io/memory_source.h"
#include "src/api/model_handle.h"
#include "src/api/report.h"
#include "src/rows/column_names.h"

using namespace deepwood;
using namespace deepwood::api;

namespace {

constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

static_assert(static_cast<int>(IoMode::kBuffered) == DW_IO_BUFFERED &&
              static_cast<int>(Coding::kHash) == DW_CODING_HASH &&
              static_cast<int>(LabelType::kBoolean) == DW_LABEL_BOOLEAN);

std::shared_ptr<Context> context_or_default(const dw_context* handle) {
  return handle != nullptr ? handle->context : std::make_shared<Context>(ContextOptions{});
}

template <class Source>
std::unique_ptr<dw_model> open_model(const dw_context* context, Source source) {
  return std::unique_ptr<dw_model>(new dw_model{{context_or_default(context), std::move(source)}});
}

dw_text text_of(const std::string& text) { return {text.c_str(), text.size()}; }

template <class T>
const T& item(const std::vector<T>& items, size_t index, std::string_view kind) {
  if (index >= items.size()) {
    fail(ErrorKind::kInvalidArgument, "there is no {} {}: there are {}", kind, index, items.size());
  }
  return items[index];
}

}  // namespace

dw_status dw_context_create(const dw_context_options* options, dw_context** context) {
  return create(context, "context", [&] {
    const dw_context_options given = read_sized(options, "options");
    check_choice(given.io, DW_IO_BUFFERED, "io");
    check_choice(given.device, DW_DEVICE_FPGA_SIM, "device");
    ContextOptions chosen;
    chosen.device = kDeviceNames.at(given.device);
    chosen.device_memory = given.device_memory;
    chosen.memory = given.memory;
    chosen.threads = given.threads;
    chosen.io = static_cast<IoMode>(given.io);
    return std::make_unique<dw_context>(dw_context{std::make_shared<Context>(chosen)});
  });
}

void dw_context_free(dw_context* context) { delete context; }

dw_status dw_model_open(dw_context* context, const char* path, dw_model** model) {
  return create(model, "model",
                [&] { return open_model(context, std::string(non_null(path, "path"))); });
}

dw_status dw_model_open_memory(dw_context* context, const void* bytes, size_t length,
                               dw_model** model) {
  return create(model, "model", [&] {
    const std::span span(static_cast<const std::byte*>(non_null(bytes, "bytes")), length);
    return open_model(context, open_memory_source(span, "the model in memory"));
  });
}

void dw_model_free(dw_model* model) { delete model; }

dw_status dw_model_verify(const dw_model* model, dw_progress_callback progress, void* user) {
  return with_model(model, [&](const Model& m) { m.verify(to_progress(progress, user)); });
}

dw_status dw_model_get_info(const dw_model* model, dw_model_info* info) {
  return with_model(model, [&](const Model& m) {
    const Schema& schema = m.schema();
    dw_model_info facts{};
    facts.columns = schema.columns.size();
    facts.targets = schema.head.targets.size();
    facts.properties = schema.properties.size();
    facts.score_type = schema.head.arithmetic == Precision::kFloat32 ? DW_FLOAT32 : DW_FLOAT64;
    facts.has_names = has_column_names(schema) ? 1 : 0;
    write_sized(facts, info, "info");
  });
}

dw_status dw_model_column(const dw_model* model, size_t column, dw_column_info* info) {
  return with_model(model, [&](const Model& m) {
    const Column& found = item(m.schema().columns, column, "column");
    dw_column_info facts{};
    facts.name = text_of(found.name);
    facts.categories = found.coding == Coding::kNames ? found.names.size() : found.values.size();
    facts.coding = static_cast<dw_coding>(found.coding);
    facts.used = m.features().uses(column) ? 1 : 0;
    write_sized(facts, info, "info");
  });
}

dw_status dw_model_target(const dw_model* model, size_t target, dw_target_info* info) {
  return with_model(model, [&](const Model& m) {
    const Target& found = item(m.schema().head.targets, target, "target");
    dw_target_info facts{};
    facts.labels = found.labels.size();
    facts.label_type = static_cast<dw_label_type>(found.type);
    write_sized(facts, info, "info");
  });
}

dw_status dw_model_label(const dw_model* model, size_t target, size_t position, dw_text* label) {
  return with_model(model, [&](const Model& m) {
    const Target& found = item(m.schema().head.targets, target, "target");
    *non_null(label, "label") = text_of(item(found.labels, position, "label"));
  });
}

dw_status dw_model_property(const dw_model* model, size_t index, dw_text* key, dw_text* value) {
  return with_model(model, [&](const Model& m) {
    const Property& found = item(m.schema().properties, index, "property");
    *non_null(key, "key") = text_of(found.key);
    *non_null(value, "value") = text_of(found.value);
  });
}

dw_status dw_model_category(const dw_model* model, size_t column, size_t position, dw_text* name,
                            double* value) {
  return with_model(model, [&](const Model& m) {
    const Column& found = item(m.schema().columns, column, "column");
    if (found.coding == Coding::kNames) {
      *non_null(name, "name") = text_of(item(found.names, position, "category"));
      if (value != nullptr) *value = kNan;
    } else {
      *non_null(value, "value") = item(found.values, position, "category");
      if (name != nullptr) *name = {"", 0};
    }
  });
}

dw_status dw_model_category_code(const dw_model* model, size_t column, const char* category,
                                 size_t length, double* code) {
  return with_model(model, [&](const Model& m) {
    const std::string_view text(non_null(category, "category"), length);
    *non_null(code, "code") = m.features().category_code(column, text).value_or(kNan);
  });
}

dw_status dw_model_width(const dw_model* model, dw_output output, size_t* width) {
  return with_model(
      model, [&](const Model& m) { *non_null(width, "width") = m.width(to_output(output)); });
}

dw_status dw_model_inspect_json(const dw_model* model, char* buffer, size_t capacity,
                                size_t* length) {
  return with_model(model,
                    [&](const Model& m) { copy_out(inspect_json(m), buffer, capacity, length); });
}

dw_status dw_model_stats_json(const dw_model* model, char* buffer, size_t capacity,
                              size_t* length) {
  return with_model(model,
                    [&](const Model& m) { copy_out(stats_json(m), buffer, capacity, length); });
}
