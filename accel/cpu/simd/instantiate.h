#pragma once

#include "accel/cpu/isa.h"
#include "accel/cpu/simd/bitsliced.h"
#include "accel/cpu/simd/fans.h"
#include "accel/cpu/simd/lanes.h"
#include "accel/cpu/simd/walk.h"

namespace deepwood {

// `Ops` has what xsimd lacks, and must be local to its file, so that all of this is too:
//   Arch                           xsimd's name for the instruction set
//   kFloatTable, kDoubleTable,     as in Isa; if all are 0, nothing below is needed
//   kRankTable, kWordTable,
//   kSearchedMarks, kFanSlots
//   Index<N>(bytes).look_up(table) table[byte] for each byte, from a table of N
//   zip<Size>(a, b, low, high)     interleaves elements of that size, within each 16 bytes
//   load_runs, store_runs          a register as runs of 16 bytes, a stride apart
//   pick<N>(table, words)          table[word % N] for each word
//   widen_run(bytes, run)          that run of 4 in each 16 bytes, as the low bytes of words
//   clear_exits(exits, right)      a bit for each of a fan's exits that those splits do not rule
//   out
//   Levels                         if there is one, a faster walk through a stored cell
template <class Ops>
constexpr Isa instantiate(std::string_view name) {
  const auto routines = []<class Key>(Key) {
    using Walk = Walker<Ops, Key>;
    return Routines<Key>{TileScorer<Ops, Key>::score,
                         LaneScorer<Ops, Key>::score,
                         Walk::template score<std::make_unsigned_t<Key>>,
                         Walk::template score<uint64_t>,
                         FanWalker<Ops, Key>::score,
                         Walk::walk_cell};
  };
  return {name,
          sizeof(xsimd::batch<uint8_t, typename Ops::Arch>),
          Ops::kFloatTable,
          Ops::kDoubleTable,
          Ops::kRankTable,
          Ops::kWordTable,
          Ops::kSearchedMarks,
          Ops::kFanSlots,
          routines(int32_t{}),
          routines(int64_t{})};
}

}  // namespace deepwood
