/* What the C drivers share. */
#pragma once

#include <stdint.h>
#include <time.h>

static inline double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

enum { kMaxColumns = 8192 };

/* A node of the baseline layouts. A file of them holds the trees one after another. */
typedef struct plain_node {
  int32_t feature; /* negative in a leaf */
  float threshold; /* a value below it goes to child[0] */
  union {
    uint32_t child[2]; /* counted from the tree's root */
    double value;
  };
} plain_node;
