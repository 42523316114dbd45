/* Scores one row of numbers from a model that is part of the program:
 *
 *     xxd -i model.wood > model.c
 *     cc embedded.c model.c -ldeepwood_predict -lstdc++ -lm -Wl,--gc-sections
 *     ./a.out 13.5 18.8 87.4 */
#include <deepwood.h>
#include <stdio.h>
#include <stdlib.h>

extern unsigned char model_wood[];
extern unsigned int model_wood_len;

enum { MOST = 64 };

static void check(dw_status status) {
  if (status == DW_OK) return;
  fprintf(stderr, "%s\n", dw_last_error());
  exit(1);
}

int main(int argc, char** argv) {
  const dw_context_options options = {.size = sizeof options, .memory = 2 << 20, .threads = 1};
  dw_context* context = NULL;
  dw_model* model = NULL;
  check(dw_context_create(&options, &context));
  check(dw_model_open_memory(context, model_wood, model_wood_len, &model));

  double row[MOST];
  size_t columns = 0;
  for (int i = 1; i < argc && columns < MOST; ++i) row[columns++] = strtod(argv[i], NULL);

  double scores[MOST];
  size_t width = 0;
  check(dw_model_width(model, DW_OUTPUT_SCORE, &width));
  check(dw_predict_row(model, row, columns, DW_OUTPUT_SCORE, scores, MOST));
  for (size_t i = 0; i < width; ++i) printf("%.17g\n", scores[i]);

  dw_model_free(model);
  dw_context_free(context);
  return 0;
}
