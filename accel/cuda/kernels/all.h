#pragma once

#include <variant>

#include "accel/cuda/kernels/deep.h"
#include "accel/cuda/kernels/inputs.h"
#include "accel/cuda/kernels/shallow.h"

namespace deepwood::gpu {

using AnyKernel =
    std::variant<MakeKeys<int32_t>, MakeKeys<int64_t>, StartSums, RankKeys<int32_t>,
                 RankKeys<int64_t>, ScoreShallow<Perfect, true>, ScoreShallow<Perfect, false>,
                 ScoreShallow<Linked, true>, ScoreShallow<Linked, false>, FindLeaves<int32_t, true>,
                 FindLeaves<int32_t, false>, FindLeaves<int64_t, true>, FindLeaves<int64_t, false>,
                 AddLeaves>;

// The __global__ function of each of AnyKernel's types, which takes that type as its one argument.
std::span<const void* const> kernel_entries();

}  // namespace deepwood::gpu
