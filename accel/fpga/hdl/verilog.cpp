#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <iterator>
#include <numeric>

#include "accel/fpga/hdl/circuit.h"

namespace deepwood::hdl {
namespace {

// A register that holds a number from 0 to `greatest`.
struct Operand {
  std::string name;
  uint64_t greatest;

  int bits() const { return static_cast<int>(std::bit_width(greatest)); }
  std::string widened(int to) const {
    return to == bits() ? name : fmt::format("{{{}'b0, {}}}", to - bits(), name);
  }
};

// The OR of the leaves' values, of which all but one are masked. Halving keeps the nesting shallow.
void append_choice(const Addend& addend, int bits, size_t first, size_t end, std::string& text) {
  if (end - first == 1) {
    fmt::format_to(std::back_inserter(text), "(leaf{0}_{1} ? {2}'h{3:x} : {2}'h0)", addend.tree,
                   first, bits, addend.values[first]);
    return;
  }
  text += '(';
  append_choice(addend, bits, first, std::midpoint(first, end), text);
  text += end - first > 2 ? " |\n      " : " | ";
  append_choice(addend, bits, std::midpoint(first, end), end, text);
  text += ')';
}

class ModuleWriter {
 public:
  explicit ModuleWriter(const Circuit& circuit) : circuit_(circuit) {}

  std::string write() && {
    header();
    comparisons();
    sides();
    leaves();
    for (size_t m = 0; m < circuit_.numbers.margins.size(); ++m) margin(m);
    line("endmodule");
    return std::move(text_);
  }

 private:
  template <class... Args>
  void line(fmt::string_view format, const Args&... args) {
    fmt::vformat_to(std::back_inserter(text_), format, fmt::make_format_args(args...));
    text_ += '\n';
  }

  void flop(const std::string& name, int bits, const std::string& value) {
    const std::string range = bits == 1 ? "" : fmt::format("[{}:0] ", bits - 1);
    line("  reg {0}{1};\n  always @(posedge clk) {1} <= {2};", range, name, value);
  }

  void header() {
    const FixedPoint& numbers = circuit_.numbers;
    line(
        R"(// Written by `deepwood hdl`. It takes a row in any clock, and has its margins {0} clocks later.
// Each x is the column of that number, as an IEEE float{1}; NaN is missing.
// Each y is a margin times 2^{2}. The margin differs from the CPU's by at most {3}.
module {4} (
    input wire clk,
    input wire rst,
    input wire in_valid,)",
        circuit_.latency(), circuit_.input_bits(), numbers.fraction_bits, numbers.error(),
        circuit_.name);
    for (const Port& port : circuit_.ports) {
      line("    input wire [{}:0] {},", circuit_.input_bits() - 1, port.name);
    }
    for (size_t m = 0; m < numbers.margins.size(); ++m) {
      line("    output reg signed [{}:0] y{},", numbers.bits - 1, m);
    }
    line("    output wire out_valid\n);");
    const int last = circuit_.latency() - 1;
    flop("valid", last + 1,
         fmt::format("rst ? {}'b0 : {{valid[{}:0], in_valid}}", last + 1, last - 1));
    line("  assign out_valid = valid[{}];", last);
  }

  // The least bits of `ordered` that have this key or a greater one. Both zeros have key 0.
  std::string ordered_literal(int64_t key) const {
    const uint64_t zero = uint64_t{1} << (circuit_.input_bits() - 1);
    return fmt::format("{}'h{:x}", circuit_.input_bits(), zero + key - (key > 0 ? 0 : 1));
  }

  void comparisons() {
    const int bits = circuit_.input_bits();
    const int64_t infinite = infinite_key(circuit_.input);
    line(
        "\n  // Clock 1: the numbers as unsigned integers of the same order. Clock 2: "
        "comparisons.");
    for (const Port& port : circuit_.ports) {
      const std::string ordered = fmt::format("ordered{}", port.column);
      flop(ordered, bits,
           fmt::format("{0}[{1}] ? ~{0} : {{1'b1, {0}[{2}:0]}}", port.name, bits - 1, bits - 2));
      flop(fmt::format("nan{}", port.column), 1,
           fmt::format("{0} < {1} || {0} > {2}", ordered, ordered_literal(-infinite),
                       ordered_literal(infinite)));
      for (size_t c = 0; c < port.cuts.size(); ++c) {
        line("  reg from{0}_{1};  // {4}\n  always @(posedge clk) from{0}_{1} <= {2} >= {3};",
             port.column, c, ordered, ordered_literal(port.cuts[c]),
             port_value(port.cuts[c], circuit_.input));
      }
    }
  }

  void sides() {
    line("\n  // Clock 3: the side that each split takes.");
    for (size_t i = 0; i < circuit_.conditions.size(); ++i) {
      const Condition& condition = circuit_.conditions[i];
      const Port& port =
          *std::ranges::lower_bound(circuit_.ports, condition.column, {}, &Port::column);
      std::string terms = condition.least_goes_right || condition.cuts.empty()
                              ? fmt::format("1'b{:d}", condition.least_goes_right)
                              : "";
      for (size_t c = 0; c < condition.cuts.size(); ++c) {
        const auto cut = std::ranges::lower_bound(port.cuts, condition.cuts[c]);
        terms += terms.empty() ? "" : c % 8 == 7 ? ",\n      " : ", ";
        terms += fmt::format("from{}_{}", port.column, cut - port.cuts.begin());
      }
      flop(fmt::format("right{}", i), 1,
           fmt::format("nan{} ? 1'b{:d} : ^{{{}}}", port.column, condition.nan_goes_right, terms));
    }
  }

  void leaves() {
    line("\n  // Clock 4: the one leaf that the row reaches in each tree.");
    for (size_t t = 0; t < circuit_.trees.size(); ++t) {
      if (circuit_.tests[t].empty()) continue;
      const Tree& tree = circuit_.trees[t];
      line("  wire at{}_0 = 1'b1;", t);
      for (size_t n = 0; n < tree.nodes.size(); ++n) {
        const Node& node = tree.nodes[n];
        if (node.is_leaf()) {
          flop(fmt::format("leaf{}_{}", t, node.leaf()), 1, fmt::format("at{}_{}", t, n));
        } else {
          line("  wire at{0}_{2} = at{0}_{1} & ~right{4}, at{0}_{3} = at{0}_{1} & right{4};", t, n,
               node.left, node.left + 1, circuit_.tests[t][n]);
        }
      }
    }
  }

  void margin(size_t m) {
    const FixedMargin& margin = circuit_.numbers.margins[m];
    line(
        "\n  // y{}. Clock 5: each tree's value. Then a level of adders a clock, and the constant.",
        m);
    std::vector<Operand> level;
    for (const Addend& addend : margin.addends) {
      const Operand& value =
          level.emplace_back(Operand{fmt::format("value{}_{}", m, addend.tree), addend.greatest});
      std::string choice = "\n      ";
      append_choice(addend, value.bits(), 0, addend.values.size(), choice);
      flop(value.name, value.bits(), choice);
    }
    for (int depth = 0; depth < circuit_.adder_levels(); ++depth) {
      // Like is added to like, which keeps the adders narrow.
      std::ranges::stable_sort(level, {}, &Operand::greatest);
      std::vector<Operand> sums;
      for (size_t i = 0; i < level.size(); i += 2) {
        const bool pair = i + 1 < level.size();
        const Operand sum = {fmt::format("sum{}_{}_{}", m, depth, i / 2),
                             level[i].greatest + (pair ? level[i + 1].greatest : 0)};
        std::string value = level[i].widened(sum.bits());
        if (pair) value += fmt::format(" + {}", level[i + 1].widened(sum.bits()));
        flop(sum.name, sum.bits(), value);
        sums.push_back(sum);
      }
      level = std::move(sums);
    }
    const int bits = circuit_.numbers.bits;
    line("  always @(posedge clk) y{} <= {}{}'h{:x};", m,
         level.empty() ? "" : level[0].widened(bits) + " + ", bits,
         static_cast<uint64_t>(margin.constant) & ((uint64_t{1} << bits) - 1));
  }

  const Circuit& circuit_;
  std::string text_;
};

}  // namespace

std::string module_text(const Circuit& circuit) { return ModuleWriter(circuit).write(); }

}  // namespace deepwood::hdl
