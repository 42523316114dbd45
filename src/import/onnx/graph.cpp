#include "src/import/onnx/graph.h"

#include <algorithm>
#include <utility>

#include "io/base/error.h"

// The numbers below are those of the fields in onnx.proto.
namespace deepwood {
namespace {

using Encoding = ProtoList::Encoding;

constexpr uint64_t kMaxFileSize = uint64_t{1} << 31;  // as Protocol Buffers have it

// Where the values of a tensor of this type are, whether raw or in the field for the type.
void locate_values(OnnxType type, bool raw, ProtoList& list) {
  const auto set = [&](Encoding as_raw, uint32_t field, Encoding as_field) {
    list.field = raw ? 9 : field;
    list.encoding = raw ? as_raw : as_field;
  };
  switch (type) {
    case OnnxType::kFloat:
      return set(Encoding::kFloat, 4, Encoding::kFloat);
    case OnnxType::kDouble:
      return set(Encoding::kDouble, 10, Encoding::kDouble);
    case OnnxType::kUint8:
      return set(Encoding::kByte, 5, Encoding::kVarint);
    case OnnxType::kInt32:
      return set(Encoding::kInt32, 5, Encoding::kVarint);
    case OnnxType::kInt64:
      return set(Encoding::kInt64, 7, Encoding::kVarint);
    default:
      // Refused if it is read as numbers, after any operator that is refused by name.
      list.field = raw ? 9 : type == OnnxType::kString ? 6 : 5;
      list.encoding = Encoding::kText;
  }
}

class GraphReader {
 public:
  explicit GraphReader(ModelFile& file) : file_(file) {}

  OnnxGraph read() {
    std::optional<FileRange> graph;
    for (ProtoReader model(file_, {0, file_.make_seekable(kMaxFileSize)}); model.next();) {
      if (model.field() == 2) {
        graph_.producer = text(model);
      } else if (model.field() == 7) {
        graph = model.range();
      } else {
        model.skip();
      }
    }
    if (!graph) fail(ErrorKind::kBadModel, "this ONNX model has no graph");
    read_graph(*graph);
    std::erase_if(graph_.inputs,
                  [&](const OnnxInput& input) { return graph_.constants.contains(input.name); });
    return std::move(graph_);
  }

 private:
  void charge(size_t bytes) {
    held_ += 2 * bytes;  // containers grow by doubling
    file_.budget().grow(graph_.memory, held_, "the ONNX graph");
  }

  std::string text(ProtoReader& reader) {
    std::string value = reader.text();
    charge(sizeof(std::string) + value.size());
    return value;
  }

  // The last message in this field.
  FileRange child(FileRange message, uint32_t field) {
    FileRange found;
    for (ProtoReader reader(file_, message); reader.next();) {
      if (reader.field() == field) {
        found = reader.range();
      } else {
        reader.skip();
      }
    }
    return found;
  }

  int64_t first_integer(FileRange message) {
    ListReader values(file_, {"a type or a size", message, 1, Encoding::kVarint});
    return values.more() ? values.integer() : 0;
  }

  void read_graph(FileRange range) {
    for (ProtoReader reader(file_, range); reader.next();) {
      if (reader.field() == 1) {
        graph_.nodes.push_back(read_node(reader.range()));
      } else if (reader.field() == 5) {
        const ProtoList tensor = read_tensor(reader.range());
        graph_.constants[tensor.name] = tensor;
      } else if (reader.field() == 11) {
        graph_.inputs.push_back(read_value_info(reader.range()));
      } else if (reader.field() == 12) {
        graph_.outputs.push_back(read_value_info(reader.range()).name);
      } else {
        reader.skip();
      }
    }
  }

  OnnxInput read_value_info(FileRange range) {
    charge(sizeof(OnnxInput));
    OnnxInput input;
    input.name =
        ListReader(file_, {"the name of an input or output", range, 1, Encoding::kText}).text();
    charge(input.name.size());
    const FileRange tensor_type = child(child(range, 2), 1);
    input.type = static_cast<OnnxType>(first_integer(tensor_type));
    const FileRange last_dimension = child(child(tensor_type, 2), 1);
    input.columns = std::max<int64_t>(first_integer(last_dimension), 0);
    return input;
  }

  OnnxNode read_node(FileRange range) {
    charge(sizeof(OnnxNode));
    OnnxNode node;
    node.file = &file_;
    std::string domain;
    for (ProtoReader reader(file_, range); reader.next();) {
      if (reader.field() == 1) {
        node.inputs.push_back(text(reader));
      } else if (reader.field() == 2) {
        node.outputs.push_back(text(reader));
      } else if (reader.field() == 4) {
        node.op = text(reader);
      } else if (reader.field() == 5) {
        const ProtoList attribute = read_attribute(reader.range());
        node.attributes[attribute.name] = attribute;
      } else if (reader.field() == 7) {
        domain = text(reader);
      } else {
        reader.skip();
      }
    }
    if (!domain.empty() && domain != "ai.onnx" && domain != "ai.onnx.ml") {
      node.op = domain + "." + node.op;
    }
    return node;
  }

  ProtoList read_attribute(FileRange range) {
    charge(2 * sizeof(ProtoList));
    std::string name;
    ProtoList list{{}, range};
    // The list is long, so stop at its first value.
    for (ProtoReader reader(file_, range); (name.empty() || list.field == 0) && reader.next();) {
      const uint32_t field = reader.field();
      if (field == 1) {
        name = text(reader);
      } else if (field == 5) {
        list = read_tensor(reader.range());
      } else {
        if (field == 2 || field == 7) list = {{}, range, field, Encoding::kFloat};
        if (field == 3 || field == 8) list = {{}, range, field, Encoding::kVarint};
        if (field == 4 || field == 9) list = {{}, range, field, Encoding::kText};
        reader.skip();
      }
    }
    list.name = std::move(name);
    return list;
  }

  ProtoList read_tensor(FileRange range) {
    charge(2 * sizeof(ProtoList));
    ProtoList list{{}, range};
    OnnxType type{};
    bool raw = false;
    for (ProtoReader reader(file_, range); reader.next();) {
      if (reader.field() == 2) {
        type = static_cast<OnnxType>(reader.integer());
      } else if (reader.field() == 8) {
        list.name = text(reader);
      } else if (reader.field() == 13) {
        fail(ErrorKind::kUnsupported,
             "tensors in other files are not supported; save the model without external data");
      } else {
        raw = raw || reader.field() == 9;
        reader.skip();
      }
    }
    locate_values(type, raw, list);
    return list;
  }

  ModelFile& file_;
  OnnxGraph graph_;
  size_t held_ = 0;
};

}  // namespace

ListReader OnnxNode::list(std::string_view name) const {
  auto found = attributes.find(std::string(name) + "_as_tensor");
  if (found == attributes.end()) found = attributes.find(name);
  return {*file, found != attributes.end() ? found->second : ProtoList{std::string(name), {}}};
}

int64_t OnnxNode::integer(std::string_view name, int64_t otherwise) const {
  if (!attributes.contains(name)) return otherwise;
  // Writers that follow proto3 leave a zero out.
  ListReader values = list(name);
  return values.more() ? values.integer() : 0;
}

std::string OnnxNode::text(std::string_view name, std::string_view otherwise) const {
  ListReader values = list(name);
  return values.more() ? values.text() : std::string(otherwise);
}

void require_input_type(const OnnxInput& input, bool may_be_text) {
  const OnnxType type = input.type;
  if (type != OnnxType::kFloat && type != OnnxType::kDouble && type != OnnxType::kInt32 &&
      type != OnnxType::kInt64 && !(may_be_text && type == OnnxType::kString)) {
    fail(ErrorKind::kUnsupported,
         "input of ONNX type {} is not supported; use float, double, int32 or int64, or text ahead "
         "of an encoder",
         static_cast<int64_t>(type));
  }
}

void refuse_operator(const OnnxNode& node, std::string_view operand) {
  fail(
      ErrorKind::kUnsupported,
      "the ONNX operator {} is not supported as it is used on \"{:.60}\"; pack the model that this "
      "one was converted from, or convert its trees alone",
      node.op, operand);
}

OnnxGraph read_onnx_graph(ModelFile& file) { return GraphReader(file).read(); }

}  // namespace deepwood
