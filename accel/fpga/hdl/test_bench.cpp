#include "accel/fpga/hdl/test_bench.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>
#include <limits>
#include <random>

namespace deepwood::hdl {
namespace {

constexpr const char* kTestBench =
    R"(// Written by `deepwood hdl`. Feeds {name} a row every clock, and checks that each row's margins
// come out on time and within the bound. +rows=FILE names another file of rows.
module {name}_tb;
  localparam integer PORTS = {ports};
  localparam integer MARGINS = {margins};
  localparam integer LATENCY = {latency};
  localparam real UNIT = {unit:.17e};
  localparam real BOUND = {bound:.17e};

  reg clk = 0, rst = 1, in_valid = 0;
  reg [{input_top}:0] x[0:PORTS];
  wire signed [{output_top}:0] y[0:MARGINS-1];
  wire out_valid;

  {name} forest (
      .clk(clk),
      .rst(rst),
      .in_valid(in_valid),{connections}
      .out_valid(out_valid)
  );

  // One handle feeds the rows, and the other follows it to check them.
  string path;
  integer feed, check, i, clocks = 0, fed = 0, checked = 0;
  reg [63:0] word;
  reg more;
  real error, largest = 0;

  function reg read_word(input integer file);
    read_word = $fscanf(file, "%h", word) == 1;
  endfunction

  task tick;
    #1 clk = 1;
    #1 clk = 0;
  endtask

  initial begin
    if (!$value$plusargs("rows=%s", path)) path = "{name}_rows.hex";
    feed  = $fopen(path, "r");
    check = $fopen(path, "r");
    if (feed == 0) $fatal(1, "cannot open %s", path);
    tick;
    rst = 0;
    do begin
      for (i = 0; i < PORTS + MARGINS; i = i + 1) begin
        more = read_word(feed);
        if (i < PORTS) x[i] = word[{input_top}:0];
      end
      in_valid = more;
      if (more) fed = fed + 1;
      tick;
      clocks = clocks + 1;
      if (out_valid !== (clocks >= LATENCY)) $fatal(1, "out_valid is wrong in clock %0d", clocks);
      if (out_valid) begin
        for (i = 0; i < PORTS + MARGINS; i = i + 1) begin
          more = read_word(check);
          if (i >= PORTS) begin
            error = y[i-PORTS];
            error = error * UNIT - $bitstoreal(word);
            if (error < 0) error = -error;
            if (!(error <= BOUND)) $fatal(1, "row %0d: y%0d is off by %g", checked, i - PORTS, error);
            if (error > largest) largest = error;
          end
        end
        checked = checked + 1;
      end
    end while (checked < fed);
    if (fed == 0) $fatal(1, "%s has no rows", path);
    $display("{name}: passed: %0d rows in %0d clocks; the largest error is %g, of %g", checked,
             clocks, largest, BOUND);
  end
endmodule
)";

}  // namespace

std::vector<double> test_rows(const Circuit& circuit, const InputRules& rules, size_t count) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const auto refused = [&](double value) {
    const auto narrow = static_cast<float>(value);
    const bool missing = std::isnan(value) || narrow == static_cast<float>(rules.missing_marker);
    return (rules.refuse_missing && missing) || (rules.refuse_infinity && std::isinf(narrow));
  };
  std::vector<double> rows(count * circuit.ports.size());
  std::minstd_rand random;
  for (size_t p = 0; p < circuit.ports.size(); ++p) {
    std::vector<double> values = {0.0, -0.0, 1.0, NAN, -NAN, kInfinity, -kInfinity};
    for (const int64_t cut : circuit.ports[p].cuts) {
      for (const int64_t key : {cut - 1, cut}) values.push_back(port_value(key, circuit.input));
    }
    std::erase_if(values, refused);
    for (size_t row = 0; row < count; ++row) {
      rows[row * circuit.ports.size() + p] = values[random() % values.size()];
    }
  }
  return rows;
}

std::string vectors_text(const Circuit& circuit, std::span<const double> rows,
                         std::span<const double> margins) {
  const size_t ports = circuit.ports.size();
  const size_t width = circuit.numbers.margins.size();
  std::string text;
  for (size_t row = 0; row < margins.size() / width; ++row) {
    for (const double value : rows.subspan(row * ports, ports)) {
      text += fmt::format("{:x} ", circuit.input == Precision::kFloat32
                                       ? std::bit_cast<uint32_t>(static_cast<float>(value))
                                       : std::bit_cast<uint64_t>(value));
    }
    for (const double margin : margins.subspan(row * width, width)) {
      text += fmt::format("{:016x} ", std::bit_cast<uint64_t>(margin));
    }
    text.back() = '\n';
  }
  return text;
}

std::string test_bench_text(const Circuit& circuit) {
  const FixedPoint& numbers = circuit.numbers;
  std::string connections;
  for (size_t p = 0; p < circuit.ports.size(); ++p) {
    connections += fmt::format("\n      .{}(x[{}]),", circuit.ports[p].name, p);
  }
  for (size_t m = 0; m < numbers.margins.size(); ++m) {
    connections += fmt::format("\n      .y{0}(y[{0}]),", m);
  }
  return fmt::format(
      fmt::runtime(kTestBench), fmt::arg("name", circuit.name),
      fmt::arg("ports", circuit.ports.size()), fmt::arg("margins", numbers.margins.size()),
      fmt::arg("latency", circuit.latency()),
      fmt::arg("unit", std::ldexp(1.0, -numbers.fraction_bits)), fmt::arg("bound", numbers.error()),
      fmt::arg("input_top", circuit.input_bits() - 1), fmt::arg("output_top", numbers.bits - 1),
      fmt::arg("connections", connections));
}

}  // namespace deepwood::hdl
