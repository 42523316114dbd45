/* Loops that call an engine's C entry point once for each row. Python opens the engine and passes
 * the entry point's address, so this file needs no engine's header. Nonzero means a failure. */
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "driver.h"

typedef void (*any_function)(void);

/* `with`: the model. */
int loop_deepwood(any_function entry, void** with, const float* rows, double* answers, size_t count,
                  size_t columns) {
  typedef int32_t (*predict)(void*, const float*, size_t, int32_t, double*, size_t);
  for (size_t i = 0; i < count; ++i) {
    if (((predict)entry)(with[0], rows + i * columns, columns, 0, answers + i, 1)) return 1;
  }
  return 0;
}

/* `with`: the booster, the JSON that describes a row buffer, the options, a proxy, the buffer. */
int loop_xgboost(any_function entry, void** with, const float* rows, double* answers, size_t count,
                 size_t columns) {
  typedef int (*predict)(void*, const char*, const char*, void*, const uint64_t**, uint64_t*,
                         const float**);
  for (size_t i = 0; i < count; ++i) {
    const uint64_t* shape;
    uint64_t dimensions;
    const float* answer;
    memcpy(with[4], rows + i * columns, columns * sizeof *rows);
    if (((predict)entry)(with[0], with[1], with[2], with[3], &shape, &dimensions, &answer))
      return 1;
    answers[i] = *answer;
  }
  return 0;
}

/* `with`: the handle for fast single rows. */
int loop_lightgbm(any_function entry, void** with, const float* rows, double* answers, size_t count,
                  size_t columns) {
  typedef int (*predict)(void*, const void*, int64_t*, double*);
  for (size_t i = 0; i < count; ++i) {
    int64_t length;
    if (((predict)entry)(with[0], rows + i * columns, &length, answers + i)) return 1;
  }
  return 0;
}

/* `with`: the session, the input tensor, its buffer, the output tensor, its buffer. */
int loop_onnx_runtime(any_function entry, void** with, const float* rows, double* answers,
                      size_t count, size_t columns) {
  typedef void* (*run)(void*, void*, const char**, void**, size_t, const char**, size_t, void**);
  const char* input = "x";
  const char* output = "y";
  for (size_t i = 0; i < count; ++i) {
    memcpy(with[2], rows + i * columns, columns * sizeof *rows);
    if (((run)entry)(with[0], NULL, &input, with + 1, 1, &output, 1, with + 3)) return 1;
    answers[i] = *(const float*)with[4];
  }
  return 0;
}

int loop_lleaves(any_function entry, void** with, const double* rows, double* answers, size_t count,
                 size_t columns) {
  typedef void (*predict)(const double*, double*, int32_t, int32_t);
  (void)with;
  for (size_t i = 0; i < count; ++i) {
    answers[i] = 0;
    ((predict)entry)(rows + i * columns, answers + i, 0, 1);
  }
  return 0;
}

/* TL2cgen overwrites the row that it is given, and takes -1 in an entry's first int as missing. */
/* NOLINTBEGIN(bugprone-macro-parentheses): `real` is a type */
#define TL2CGEN_LOOP(name, real)                                                             \
  int name(any_function entry, void** with, const real* rows, double* answers, size_t count, \
           size_t columns) {                                                                 \
    typedef void (*predict)(void*, int, real*);                                              \
    union {                                                                                  \
      int missing;                                                                           \
      real value;                                                                            \
    } row[kMaxColumns];                                                                      \
    (void)with;                                                                              \
    if (columns > kMaxColumns) return 1;                                                     \
    for (size_t i = 0; i < count; ++i) {                                                     \
      for (size_t j = 0; j < columns; ++j) {                                                 \
        row[j].value = rows[i * columns + j];                                                \
        if (isnan(row[j].value)) row[j].missing = -1;                                        \
      }                                                                                      \
      real answer = 0;                                                                       \
      ((predict)entry)(row, 0, &answer);                                                     \
      answers[i] = answer;                                                                   \
    }                                                                                        \
    return 0;                                                                                \
  }
/* NOLINTEND(bugprone-macro-parentheses) */

TL2CGEN_LOOP(loop_tl2cgen_float32, float)
TL2CGEN_LOOP(loop_tl2cgen_float64, double)
