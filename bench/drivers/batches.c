/* Scores consecutive batches through the C API, so that no interpreter is timed between calls. */
#include "deepwood.h"

/* `rows` is a dense matrix, or with `indices` and `starts` the values of a sparse one. */
int loop_batches(const dw_model* model, dw_output output, const char* rows, size_t item_size,
                 const int32_t* indices, const int32_t* starts, size_t columns, size_t count,
                 size_t batches, double* answers, size_t width) {
  const dw_type type = item_size == sizeof(float) ? DW_FLOAT32 : DW_FLOAT64;
  const size_t row_size = columns * item_size;
  const dw_predict_options options = {.size = sizeof options, .output = output};
  dw_status status = DW_OK;
  for (size_t first = 0; first < batches * count && status == DW_OK; first += count) {
    double* into = answers + first * width;
    if (starts) {
      const size_t entries = (size_t)starts[first + count];
      const dw_csr csr = {rows, indices, starts + first, type, DW_INT32, entries, columns};
      const dw_rows batch = {.size = sizeof batch, .count = count, .csr = &csr};
      status = dw_predict(model, &batch, &options, into, count * width);
      continue;
    }
    const void* data = rows + first * row_size;
    if (count > 1) {
      const dw_matrix matrix = {data, type, columns, (ptrdiff_t)row_size, (ptrdiff_t)item_size};
      const dw_rows batch = {.size = sizeof batch, .count = count, .matrix = &matrix};
      status = dw_predict(model, &batch, &options, into, count * width);
    } else if (type == DW_FLOAT32) {
      status = dw_predict_row_float(model, data, columns, output, into, width);
    } else {
      status = dw_predict_row(model, data, columns, output, into, width);
    }
  }
  return status;
}
