/* Packs a model and scores one row, whose cells are numbers or the names of categories:
 *
 *     example_predict model.txt model.wood 41 Rome 0 */
#include <deepwood.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void check(dw_status status) {
  if (status == DW_OK) return;
  fprintf(stderr, "%s\n", dw_last_error());
  exit(1);
}

static double* allocate(size_t count) {
  double* numbers = calloc(count, sizeof *numbers);
  if (numbers == NULL) exit(1);
  return numbers;
}

static void pack(const char* source, const char* destination) {
  dw_packer* packer = NULL;
  check(dw_packer_create(destination, NULL, &packer));
  check(dw_packer_add_file(packer, source, NULL));
  check(dw_packer_commit(packer));
  dw_packer_free(packer);
}

int main(int argc, char** argv) {
  if (argc < 4) {
    fprintf(stderr, "usage: %s MODEL OUT.wood CELL...\n", argv[0]);
    return 2;
  }
  pack(argv[1], argv[2]);

  const dw_context_options options = {.size = sizeof options, .memory = 64 << 20, .threads = 1};
  dw_context* context = NULL;
  dw_model* model = NULL;
  check(dw_context_create(&options, &context));
  check(dw_model_open(context, argv[2], &model));

  /* A category's name gives its code, and a number itself. Anything else gives NaN: missing. */
  const size_t columns = (size_t)argc - 3;
  double* row = allocate(columns);
  for (size_t column = 0; column < columns; ++column) {
    const char* cell = argv[3 + column];
    check(dw_model_category_code(model, column, cell, strlen(cell), &row[column]));
  }

  size_t width = 0;
  check(dw_model_width(model, DW_OUTPUT_SCORE, &width));
  double* scores = allocate(width);
  check(dw_predict_row(model, row, columns, DW_OUTPUT_SCORE, scores, width));
  for (size_t i = 0; i < width; ++i) printf("%.17g\n", scores[i]);

  free(scores);
  free(row);
  dw_model_free(model);
  dw_context_free(context);
  return 0;
}
