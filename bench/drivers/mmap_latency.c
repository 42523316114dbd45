/* mmap_latency NODES COLUMNS cold|cached ROOT... < float32 rows
 * Walks a baseline layout through mmap, and prints a line of JSON for each row. */
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "driver.h"

static double walk(const plain_node* root, const float* row) {
  const plain_node* node = root;
  while (node->feature >= 0) node = root + node->child[row[node->feature] >= node->threshold];
  return node->value;
}

static long major_faults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_majflt;
}

int main(int argc, char** argv) {
  if (argc < 5) errx(2, "usage: mmap_latency NODES COLUMNS cold|cached ROOT...");
  const size_t columns = strtoul(argv[2], NULL, 10);
  const int cold = strcmp(argv[3], "cold") == 0;
  const int trees = argc - 4;
  if (columns == 0 || columns > kMaxColumns) errx(2, "too few or too many columns");

  const int file = open(argv[1], O_RDONLY);
  if (file < 0) err(1, "%s", argv[1]);
  const size_t length = lseek(file, 0, SEEK_END);
  plain_node* nodes = mmap(NULL, length, PROT_READ, MAP_SHARED, file, 0);
  /* Read-ahead would fetch many pages for each one that a row needs. */
  if (nodes == MAP_FAILED || madvise(nodes, length, MADV_RANDOM)) err(1, "%s", argv[1]);
  size_t* roots = calloc(trees, sizeof *roots);
  if (!roots) err(1, "calloc");
  for (int tree = 0; tree < trees; ++tree) roots[tree] = strtoul(argv[4 + tree], NULL, 10);

  float row[kMaxColumns];
  while (fread(row, sizeof *row, columns, stdin) == columns) {
    if (cold &&
        (madvise(nodes, length, MADV_DONTNEED) || posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED))) {
      errx(1, "%s: cannot drop its pages", argv[1]);
    }
    const long faults = major_faults();
    const double start = now();
    double sum = 0;
    for (int tree = 0; tree < trees; ++tree) sum += walk(nodes + roots[tree], row);
    const double seconds = now() - start;
    printf("{\"answer\": %.17g, \"seconds\": %.9f, \"reads\": %ld}\n", sum / trees, seconds,
           major_faults() - faults);
  }
  free(roots);
  return 0;
}
