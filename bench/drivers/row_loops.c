/* Loops that call an engine's C entry point once for each row. Python opens the engine and passes
 * the entry point's address, so this file needs no engine's header. Each row gets `width` answers,
 * which start at zero. Nonzero means a failure. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "driver.h"

typedef void (*any_function)(void);

/* `with`: the model. */
int loop_deepwood(any_function entry, void** with, const float* rows, double* answers, size_t count,
                  size_t columns, size_t width) {
  typedef int32_t (*predict)(void*, const float*, size_t, int32_t, double*, size_t);
  for (size_t i = 0; i < count; ++i) {
    if (((predict)entry)(with[0], rows + i * columns, columns, 0, answers + i * width, width))
      return 1;
  }
  return 0;
}

/* `with`: the booster, the JSON that describes a row buffer, the options, a proxy, the buffer. */
int loop_xgboost(any_function entry, void** with, const float* rows, double* answers, size_t count,
                 size_t columns, size_t width) {
  typedef int (*predict)(void*, const char*, const char*, void*, const uint64_t**, uint64_t*,
                         const float**);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t* shape;
    uint64_t dimensions;
    const float* answer;
    memcpy(with[4], rows + i * columns, columns * sizeof *rows);
    if (((predict)entry)(with[0], with[1], with[2], with[3], &shape, &dimensions, &answer))
      return 1;
    for (size_t k = 0; k < width; ++k) answers[i * width + k] = answer[k];
  }
  return 0;
}

/* `with`: the handle for fast single rows. */
int loop_lightgbm(any_function entry, void** with, const float* rows, double* answers, size_t count,
                  size_t columns, size_t width) {
  typedef int (*predict)(void*, const void*, int64_t*, double*);
  for (size_t i = 0; i < count; ++i) {
    int64_t length;
    if (((predict)entry)(with[0], rows + i * columns, &length, answers + i * width)) return 1;
  }
  return 0;
}

/* `with`: the session, the input tensor, its buffer, the output tensor, its buffer. */
int loop_onnx_runtime(any_function entry, void** with, const float* rows, double* answers,
                      size_t count, size_t columns, size_t width) {
  typedef void* (*run)(void*, void*, const char**, void**, size_t, const char**, size_t, void**);
  const char* input = "x";
  const char* output = "y";
  for (size_t i = 0; i < count; ++i) {
    memcpy(with[2], rows + i * columns, columns * sizeof *rows);
    if (((run)entry)(with[0], NULL, &input, with + 1, 1, &output, 1, with + 3)) return 1;
    for (size_t k = 0; k < width; ++k) answers[i * width + k] = ((const float*)with[4])[k];
  }
  return 0;
}

int loop_lleaves(any_function entry, void** with, const double* rows, double* answers, size_t count,
                 size_t columns, size_t width) {
  typedef void (*predict)(const double*, double*, int32_t, int32_t);
  (void)with;
  for (size_t i = 0; i < count; ++i) {
    ((predict)entry)(rows + i * columns, answers + i * width, 0, 1);
  }
  return 0;
}

/* TL2cgen overwrites the row that it is given, and takes -1 in an entry's first int as missing. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type */
#define TL2CGEN_LOOP(name, real)                                                             \
  int name(any_function entry, void** with, const real* rows, double* answers, size_t count, \
           size_t columns, size_t width) {                                                   \
    typedef void (*predict)(void*, int, real*);                                              \
    union {                                                                                  \
      int missing;                                                                           \
      real value;                                                                            \
    } row[kMaxColumns];                                                                      \
    (void)with;                                                                              \
    real answer[kMaxColumns];                                                                \
    if (columns > kMaxColumns || width > kMaxColumns) return 1;                              \
    for (size_t i = 0; i < count; ++i) {                                                     \
      for (size_t j = 0; j < columns; ++j) {                                                 \
        row[j].value = rows[i * columns + j];                                                \
        if (isnan(row[j].value)) row[j].missing = -1;                                        \
      }                                                                                      \
      memset(answer, 0, width * sizeof *answer);                                             \
      ((predict)entry)(row, 0, answer);                                                      \
      for (size_t k = 0; k < width; ++k) answers[i * width + k] = answer[k];                 \
    }                                                                                        \
    return 0;                                                                                \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

TL2CGEN_LOOP(loop_tl2cgen_float32, float)
TL2CGEN_LOOP(loop_tl2cgen_float64, double)
