/* wood_latency MODEL.wood COLUMNS MEMORY < float32 rows
 * Scores one row at a time under a budget, and prints a line of JSON for each. */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>

#include "deepwood.h"
#include "driver.h"

static void check(dw_status status) {
  if (status != DW_OK) errx(1, "%s", dw_last_error());
}

int main(int argc, char** argv) {
  if (argc != 4) errx(2, "usage: wood_latency MODEL.wood COLUMNS MEMORY");
  const size_t columns = strtoul(argv[2], NULL, 10);
  if (columns == 0 || columns > kMaxColumns) errx(2, "too few or too many columns");
  const dw_context_options options = {
      .size = sizeof options, .memory = strtoul(argv[3], NULL, 10), .threads = 1};
  dw_context* context;
  dw_model* model;
  check(dw_context_create(&options, &context));
  check(dw_model_open(context, argv[1], &model));

  float row[kMaxColumns];
  while (fread(row, sizeof *row, columns, stdin) == columns) {
    double answers[64]; /* of which it prints the first */
    const double start = now();
    check(dw_predict_row_float(model, row, columns, DW_OUTPUT_SCORE, answers, 64));
    const double seconds = now() - start;
    char stats[4096];
    size_t length;
    check(dw_model_stats_json(model, stats, sizeof stats, &length));
    printf("{\"answer\": %.17g, \"seconds\": %.9f, \"stats\": %s}\n", answers[0], seconds, stats);
  }
  dw_model_free(model);
  dw_context_free(context);
  return 0;
}
