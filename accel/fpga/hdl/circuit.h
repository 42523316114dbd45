#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "accel/fpga/hdl/condition.h"
#include "accel/fpga/hdl/fixed_point.h"
#include "layout/format/format.h"

// A whole model as one pipelined Verilog module, which takes a row every clock.
namespace deepwood::hdl {

struct Port {
  uint32_t column = 0;
  std::string name;
  std::vector<int64_t> cuts;  // of all its conditions, ascending
};

struct Circuit {
  std::string name;  // of the module
  Precision input = Precision::kFloat32;
  std::vector<Port> ports;  // by column, for those that matter
  std::vector<Condition> conditions;
  std::span<const Tree> trees;
  // By tree and node, a place in `conditions`. Empty for a tree that adds only a constant.
  std::vector<std::vector<uint32_t>> tests;
  FixedPoint numbers;

  int input_bits() const { return input == Precision::kFloat32 ? 32 : 64; }
  int adder_levels() const;
  // Clocks from a row to its margins.
  int latency() const { return 6 + adder_levels(); }
};

// Throws kUnsupported if the model is too large to unroll. Otherwise returns a bound on the memory
// that its trees, its circuit and their text take.
size_t memory_to_unroll(std::span<const TreeEntry> trees);

// Any text will do as a name. The trees must outlive the circuit. See choose_fixed_point.
Circuit make_circuit(const Schema& schema, std::span<const Tree> trees, std::string_view name,
                     Precision input, double most_error);

std::string module_text(const Circuit& circuit);

}  // namespace deepwood::hdl
