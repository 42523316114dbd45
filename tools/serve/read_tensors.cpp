#include <algorithm>
#include <array>
#include <cmath>

#include "io/base/error.h"
#include "src/rows/cells.h"
#include "src/rows/text.h"
#include "tools/serve/call.h"

namespace deepwood::serve {
namespace {

struct Datatype {
  std::string_view name;
  ValueType type;
};
constexpr std::array<Datatype, 13> kDatatypes = {{{"FP32", ValueType::kFloat32},
                                                  {"FP64", ValueType::kFloat64},
                                                  {"FP16", ValueType::kFloat16},
                                                  {"INT8", ValueType::kInt8},
                                                  {"INT16", ValueType::kInt16},
                                                  {"INT32", ValueType::kInt32},
                                                  {"INT64", ValueType::kInt64},
                                                  {"UINT8", ValueType::kUint8},
                                                  {"UINT16", ValueType::kUint16},
                                                  {"UINT32", ValueType::kUint32},
                                                  {"UINT64", ValueType::kUint64},
                                                  {"BOOL", ValueType::kUint8},
                                                  {"BYTES", ValueType::kTextSpan}}};

struct Tensor {
  std::string_view name;
  ValueType type = ValueType::kFloat64;
  bool is_boolean = false;
  bool is_flat = false;  // it has one dimension, which `rows` gives
  size_t rows = 1;
  size_t columns = 1;
  const void* data = nullptr;

  size_t count() const { return rows * columns; }
  size_t item_size() const { return is_text(type) ? sizeof(TextSpan) : number_size(type); }
};

std::optional<JsonValue> parameter(const JsonValue& owner, std::string_view name) {
  const std::optional<JsonValue> parameters = owner.find("parameters");
  return parameters && parameters->type() != JsonType::kNull ? parameters->find(name)
                                                             : std::nullopt;
}

void refuse_extensions(const JsonValue& tensor) {
  for (const std::string_view name : {"shared_memory_region", "classification"}) {
    if (parameter(tensor, name)) fail(ErrorKind::kBadRows, "\"{}\" is not supported", name);
  }
}

// `data` is flat, or has an array for each row.
template <class T, class Convert>
const T* gather(Call& call, const Tensor& tensor, const JsonValue& data, Convert convert) {
  const bool nested = data.size() > 0 && data.at(0).type() == JsonType::kArray;
  const auto require = [&](const JsonValue& array, size_t size) {
    if (array.type() == JsonType::kArray && array.size() == size) return;
    fail(ErrorKind::kBadRows, "the data of {} does not have the {} by {} values of its shape",
         quoted_text(tensor.name), tensor.rows, tensor.columns);
  };
  require(data, nested ? tensor.rows : tensor.count());
  T* const values = call.allocate<T>(tensor.count()).data();
  T* next = values;
  for (const JsonValue item : data) {
    if (nested) {
      require(item, tensor.columns);
      for (const JsonValue value : item) *next++ = convert(value);
    } else {
      *next++ = convert(item);
    }
  }
  return values;
}

void read_json_data(Call& call, Tensor& tensor, const JsonValue& data) {
  const auto real = [](const JsonValue& value) {
    return value.type() == JsonType::kNull ? std::nan("") : value.number();
  };
  if (is_text(tensor.type)) {
    tensor.data = gather<TextSpan>(call, tensor, data, [](const JsonValue& value) {
      if (value.type() == JsonType::kNull) return TextSpan{};
      return TextSpan{value.string().data(), value.string().size()};
    });
  } else if (is_integer(tensor.type)) {
    tensor.type = ValueType::kInt64;
    tensor.data = gather<int64_t>(call, tensor, data,
                                  [](const JsonValue& value) { return value.integer<int64_t>(); });
  } else if (tensor.type == ValueType::kFloat64) {
    tensor.data = gather<double>(call, tensor, data, real);
  } else {
    tensor.type = ValueType::kFloat32;
    tensor.data = gather<float>(call, tensor, data, real);
  }
}

void read_binary_data(Call& call, Tensor& tensor, std::string_view bytes) {
  const auto require = [&](bool suits) {
    if (suits) return;
    fail(ErrorKind::kBadRows, "the binary data of {} does not suit its shape and datatype",
         quoted_text(tensor.name));
  };
  if (!is_text(tensor.type)) {
    require(tensor.count() <= bytes.size() && bytes.size() == tensor.count() * tensor.item_size());
    tensor.data = bytes.data();
    return;
  }
  require(tensor.count() <= bytes.size() / sizeof(uint32_t));
  const std::span<TextSpan> texts = call.allocate<TextSpan>(tensor.count());
  for (TextSpan& text : texts) {
    require(bytes.size() >= sizeof(uint32_t));
    text = {bytes.data() + sizeof(uint32_t), load_at<uint32_t>(bytes.data(), 0)};
    require(text.length <= bytes.size() - sizeof(uint32_t));
    bytes.remove_prefix(sizeof(uint32_t) + text.length);
  }
  require(bytes.empty());
  tensor.data = texts.data();
}

Tensor read_tensor(Call& call, const JsonValue& input, std::string_view& binary) {
  refuse_extensions(input);
  Tensor tensor{.name = input["name"].string()};
  const std::string_view datatype = input["datatype"].string();
  const auto* const known = std::ranges::find(kDatatypes, datatype, &Datatype::name);
  if (known == kDatatypes.end()) {
    fail(ErrorKind::kBadRows, "the datatype {} is not supported", quoted_text(datatype));
  }
  tensor.type = known->type;
  tensor.is_boolean = datatype == "BOOL";
  const JsonValue shape = input["shape"];
  if (shape.size() != 1 && shape.size() != 2) {
    fail(ErrorKind::kBadRows, "the shape of {} must be [rows, columns]", quoted_text(tensor.name));
  }
  tensor.is_flat = shape.size() == 1;
  tensor.rows = shape.at(0).integer<uint32_t>();
  if (!tensor.is_flat) tensor.columns = shape.at(1).integer<uint32_t>();

  if (const std::optional<JsonValue> size = parameter(input, "binary_data_size")) {
    const auto bytes = size->integer<size_t>();
    if (bytes > binary.size()) {
      fail(ErrorKind::kBadRows,
           "{} has {} bytes of binary data, but {} follow the Inference-Header-Content-Length",
           quoted_text(tensor.name), bytes, binary.size());
    }
    read_binary_data(call, tensor, binary.substr(0, bytes));
    binary.remove_prefix(bytes);
  } else {
    read_json_data(call, tensor, input["data"]);
  }
  return tensor;
}

void take_matrix(Call& call, Tensor tensor) {
  const size_t width = call.schema().columns.size();
  if (tensor.is_flat && width > 1) std::swap(tensor.rows, tensor.columns);
  if (tensor.columns != width) {
    fail(ErrorKind::kBadRows, "{} has {} columns, but the model takes {}", quoted_text(tensor.name),
         tensor.columns, width);
  }
  call.set_row_count(tensor.rows);
  const auto item = static_cast<ptrdiff_t>(tensor.item_size());
  const auto stride = static_cast<ptrdiff_t>(width) * item;
  if (!is_text(tensor.type)) {
    call.rows.data = Matrix{tensor.data, tensor.type, width, stride, item};
    return;
  }
  call.exchange.memory.take(width, sizeof(ColumnView));
  for (size_t column = 0; column < width; ++column) {
    call.columns.push_back(
        {{}, tensor.type, static_cast<const TextSpan*>(tensor.data) + column, stride});
  }
  call.rows.data = Table{call.columns};
}

// As in a data frame, a boolean that is a category is called True or False.
void spell_booleans(Call& call, Tensor& tensor) {
  const ColumnView view{{}, tensor.type, tensor.data, static_cast<ptrdiff_t>(tensor.item_size())};
  const std::span<TextSpan> texts = call.allocate<TextSpan>(tensor.rows);
  for (size_t row = 0; row < texts.size(); ++row) {
    int64_t value = 0;
    read_positions(view, row, 1, &value);
    texts[row] = value != 0 ? TextSpan{"True", 4} : TextSpan{"False", 5};
  }
  tensor.type = ValueType::kTextSpan;
  tensor.data = texts.data();
}

void take_columns(Call& call, std::span<Tensor> tensors) {
  std::vector<std::string_view> names;
  for (const Tensor& tensor : tensors) names.push_back(tensor.name);
  std::vector<uint32_t> positions;
  call.model.columns().match(names, positions);
  call.set_row_count(tensors.front().rows);
  for (const uint32_t position : positions) {
    Tensor& tensor = tensors[position];
    if (tensor.columns != 1 || tensor.rows != call.rows.count) {
      fail(ErrorKind::kBadRows, "the shape of the column {} must be [{}] or [{}, 1]",
           quoted_text(tensor.name), call.rows.count, call.rows.count);
    }
    if (tensor.is_boolean) spell_booleans(call, tensor);
    call.columns.push_back(
        {{}, tensor.type, tensor.data, static_cast<ptrdiff_t>(tensor.item_size())});
  }
  call.rows.data = Table{call.columns};
}

void read_outputs(Call& call, const JsonValue& request) {
  const std::optional<JsonValue> usually = parameter(request, "binary_data_output");
  const bool binary = usually && usually->number() != 0;
  const std::optional<JsonValue> outputs = request.find("outputs");
  if (!outputs || outputs->type() == JsonType::kNull || outputs->size() == 0) {
    return call.want("score", binary);
  }
  for (const JsonValue output : *outputs) {
    refuse_extensions(output);
    const std::optional<JsonValue> own = parameter(output, "binary_data");
    call.want(output["name"].string(), own ? own->number() != 0 : binary);
  }
}

}  // namespace

void read_tensors(Call& call, const JsonValue& request, std::string_view binary) {
  call.speaks_tensors = true;
  if (request.type() != JsonType::kObject || request["inputs"].size() == 0) {
    fail(ErrorKind::kBadRows, "the body must be an object with at least one of \"inputs\"");
  }
  if (const auto id = request.find("id"); id && id->type() != JsonType::kNull) {
    call.id = id->string();
  }
  read_outputs(call, request);
  std::vector<Tensor> tensors;
  for (const JsonValue input : request["inputs"]) {
    tensors.push_back(read_tensor(call, input, binary));
  }
  if (!binary.empty()) {
    fail(ErrorKind::kBadRows, "{} bytes of binary data belong to no input", binary.size());
  }
  const std::vector<Column>& columns = call.schema().columns;
  const std::string_view name = tensors.front().name;
  if (tensors.size() == 1 && (name.empty() || tensors.front().columns != 1 ||
                              std::ranges::count(columns, name, &Column::name) == 0)) {
    return take_matrix(call, tensors.front());
  }
  take_columns(call, tensors);
}

}  // namespace deepwood::serve
