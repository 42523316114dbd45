#pragma once

#include <functional>
#include <optional>

#include "src/engine/context.h"
#include "src/engine/offload_run.h"

// Parts of a job, and rows that lie on a GPU.
namespace deepwood {

// Calls `score` with a job of just those rows.
void with_slice(const Job& job, const RowRange& range,
                const std::function<void(const Job&)>& score);

// The rows as a device could read them, if they are a matrix of floats or doubles.
std::optional<RawRows> raw_view(const Rows& rows);

// Copies the job's rows from the GPU that holds them, a block at a time, and calls `score` on each.
void with_host_copies(Context& context, const Job& job, const Matrix& matrix,
                      const std::function<void(const Job&, const Rows&)>& score);

}  // namespace deepwood
