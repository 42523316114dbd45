#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "accel/kernel.h"

namespace deepwood {

class Cell;
template <class Key>
struct BitslicedProgram;
template <class Key>
struct LanesProgram;
struct WalkProgram;
struct FanProgram;

template <class Program>
using Routine = void (*)(const Program&, const KeyBlock&, size_t rows, const Sums&,
                         std::byte* scratch);

template <class Key>
struct Routines {
  Routine<BitslicedProgram<Key>> bitsliced;
  Routine<LanesProgram<Key>> lanes;
  Routine<WalkProgram> walk;       // with links as wide as keys
  Routine<WalkProgram> wide_walk;  // with links of 64 bits
  Routine<FanProgram> fans;
  // Writes the terminal of each of `rows`, whose keys are row after row. `scratch` is as large as
  // cell_scratch_size says.
  void (*walk_cell)(const Cell&, const KeyBlock&, std::span<const uint32_t> rows,
                    uint16_t* terminals, std::byte* scratch);
};

// The CPU kernels as compiled for one instruction set.
struct Isa {
  std::string_view name;
  size_t register_bytes;
  // The most entries that byte permutes look up faster than loads do: of float leaves, of double
  // leaves, and of a row's ranks.
  size_t float_table;
  size_t double_table;
  size_t rank_table;
  size_t word_table;      // the most entries that permutes of four bytes look up faster still
  size_t searched_marks;  // the most that a search by such permutes ranks faster than loads do
  size_t fan_slots;       // the most that fans can choose from; 0 if there are no fans
  Routines<int32_t> narrow;
  Routines<int64_t> wide;

  template <class Key>
  const Routines<Key>& routines() const {
    if constexpr (sizeof(Key) == 4) {
      return narrow;
    } else {
      return wide;
    }
  }
};

// Those that this CPU runs, the best first.
std::vector<const Isa*> supported_isas();
// The best, or the one that DEEPWOOD_ISA names.
const Isa& choose_isa();

// Each is defined only for its own architecture.
extern const Isa kAvx512;
extern const Isa kAvx2;
extern const Isa kNeon;
extern const Isa kBaseline;

}  // namespace deepwood
