#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "src/rows/files/input_window.h"

// NumPy's .npy: a magic number, a version, a length, then a Python dict that describes the array.
namespace deepwood {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string type;  // such as "<f4"
  bool fortran_order = false;
  std::vector<uint64_t> shape;
  uint64_t size = 0;  // of the header itself, when it is read
};

// Consumes the header. Throws kBadRows.
NpyHeader read_npy_header(InputWindow& input);

// Always of one size, so that it can be written again once the rows are counted.
std::string format_npy_header(const NpyHeader& header);

}  // namespace deepwood
