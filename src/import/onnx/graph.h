#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "src/import/onnx/proto.h"

// An ONNX graph's structure. Its lists of values stay in the file.
namespace deepwood {

// The codes of TensorProto.DataType that matter here.
enum class OnnxType : int64_t {  // NOLINT(performance-enum-size): it holds any code in a file
  kFloat = 1,
  kUint8 = 2,
  kInt32 = 6,
  kInt64 = 7,
  kString = 8,
  kBool = 9,
  kDouble = 11,
};

struct OnnxNode {
  ModelFile* file = nullptr;
  std::string op;  // with its domain in front, unless that is a standard one
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::map<std::string, ProtoList, std::less<>> attributes;

  // The attribute, or its twin that ends in "_as_tensor". An absent one has no values.
  ListReader list(std::string_view name) const;
  bool has(std::string_view name) const { return list(name).more(); }
  int64_t integer(std::string_view name, int64_t otherwise) const;
  std::string text(std::string_view name, std::string_view otherwise) const;
};

struct OnnxInput {
  std::string name;
  OnnxType type{};
  uint64_t columns = 0;  // 0 if the graph does not say
};

struct OnnxGraph {
  Reservation memory;
  std::string producer;
  std::vector<OnnxInput> inputs;  // without the constants
  std::vector<OnnxNode> nodes;    // each after those that feed it
  std::vector<std::string> outputs;
  std::map<std::string, ProtoList, std::less<>> constants;
};

// Both throw kUnsupported.
void require_input_type(const OnnxInput& input, bool may_be_text);
[[noreturn]] void refuse_operator(const OnnxNode& node, std::string_view operand);

// The file must outlive the graph.
OnnxGraph read_onnx_graph(ModelFile& file);

}  // namespace deepwood
