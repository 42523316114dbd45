#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <vector>

#include "accel/fpga/hdl/circuit.h"

namespace deepwood::hdl {

// Row after row, a number for each port: on and beside its cuts, and the special ones that the
// model accepts.
std::vector<double> test_rows(const Circuit& circuit, const InputRules& rules, size_t count);

// What the test bench reads: a line for each row, with its ports' bits and its margins' as doubles.
std::string vectors_text(const Circuit& circuit, std::span<const double> rows,
                         std::span<const double> margins);

// It reads NAME_rows.hex, feeds a row every clock, and checks the latency and the error.
std::string test_bench_text(const Circuit& circuit);

}  // namespace deepwood::hdl
