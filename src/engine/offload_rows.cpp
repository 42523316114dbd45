#include "src/engine/offload_rows.h"

#include <algorithm>

namespace deepwood {
namespace {

constexpr size_t kMaxCopyBytes = size_t{64} << 20;

size_t value_size(ValueType type) {
  using enum ValueType;
  if (type == kInt8 || type == kUint8) return 1;
  if (type == kFloat16 || type == kInt16 || type == kUint16) return 2;
  return type == kFloat32 || type == kInt32 || type == kUint32 ? 4 : 8;
}

}  // namespace

void with_slice(const Job& job, const RowRange& range,
                const std::function<void(const Job&)>& score) {
  Request request = job.request;
  const size_t number = request.answer_type == Precision::kFloat32 ? sizeof(float) : sizeof(double);
  request.answers = static_cast<std::byte*>(request.answers) + range.first * job.width * number;
  if (request.offsets != nullptr) {
    request.offsets += range.first * width_after(job.schema.head.to_margin, job.schema.sum_count());
  }
  request.rows_to_come += job.rows - range.first - range.count;
  score({job.schema, job.features, job.binding, request, range.count, job.width,
         job.first_input + range.first});
}

std::optional<RawRows> raw_view(const Rows& rows) {
  const auto* matrix = std::get_if<Matrix>(&rows.data);
  if (matrix == nullptr) return std::nullopt;
  if (matrix->type != ValueType::kFloat32 && matrix->type != ValueType::kFloat64) {
    return std::nullopt;
  }
  const size_t size = value_size(matrix->type);
  const size_t places = reinterpret_cast<size_t>(matrix->data) |
                        static_cast<size_t>(matrix->row_stride | matrix->column_stride);
  if (places % size != 0 || matrix->row_stride < 0 || matrix->column_stride < 0) {
    return std::nullopt;
  }
  return RawRows{matrix->data, size == sizeof(float) ? Precision::kFloat32 : Precision::kFloat64,
                 matrix->row_stride / size, matrix->column_stride / size, matrix->on_device};
}

void with_host_copies(Context& context, const Job& job, const Matrix& matrix,
                      const std::function<void(const Job&, const Rows&)>& score) {
  if (matrix.row_stride < 0 || matrix.column_stride < 0) {
    fail(ErrorKind::kInvalidArgument, "rows on a GPU cannot run backwards; make them contiguous");
  }
  const std::shared_ptr<OpenDevice> gpu =
      blaming_device([&] { return context.devices.open("cuda"); });
  // One strip holds whole rows; or, if columns lie further apart than rows, each has its own.
  const bool by_column = matrix.column_stride > matrix.row_stride;
  const size_t strips = by_column ? matrix.columns : std::min<size_t>(matrix.columns, 1);
  const size_t last_row =
      value_size(matrix.type) + (by_column ? 0 : (matrix.columns - strips) * matrix.column_stride);
  const auto strip_bytes = [&](size_t rows) { return (rows - 1) * matrix.row_stride + last_row; };
  const size_t room = std::min(context.budget.limit() / 8, kMaxCopyBytes);
  const size_t block =
      std::clamp<size_t>(room / std::max<size_t>(strips * matrix.row_stride, 1), 1, job.rows);
  const Reservation memory = context.budget.reserve(strips * strip_bytes(block), "rows from a GPU");
  const AlignedBuffer buffer(memory.size());

  for (size_t first = 0; first < job.rows; first += block) {
    const size_t count = std::min(block, job.rows - first);
    const size_t skipped = (job.first_input + first) * matrix.row_stride;
    for (size_t strip = 0; strip < strips; ++strip) {
      gpu->device->copy_to_host(
          buffer.data() + strip * strip_bytes(block),
          static_cast<const std::byte*>(matrix.data) + skipped + strip * matrix.column_stride,
          strip_bytes(count));
    }
    // Rows keep their numbers, which messages give.
    Matrix copy = matrix;
    copy.on_device = false;
    copy.data = reinterpret_cast<const void*>(  // NOLINT(performance-no-int-to-ptr)
        reinterpret_cast<uintptr_t>(buffer.data()) - skipped);
    if (by_column) copy.column_stride = static_cast<ptrdiff_t>(strip_bytes(block));
    const Rows rows{job.first_input + first + count, copy};
    const FeatureProgram::Binding binding = job.features.bind(rows, job.request.rows);
    with_slice(job, {first, count}, [&](const Job& part) {
      score({job.schema, job.features, binding, part.request, count, job.width, part.first_input},
            rows);
    });
  }
}

}  // namespace deepwood
