/* The C interface of deepwood. docs/c-api.md is its manual.
 *
 * - A function that can fail returns a status, and dw_last_error() then says why.
 * - Zero is the default of every option. A struct that starts with `size` must have it set:
 *       dw_context_options options = {sizeof options};
 *   A pointer to options may be NULL.
 * - Inputs are borrowed for the call, and answers go to the caller's buffers. Text is UTF-8.
 * - Contexts and models may be shared between threads, and used in a forked child. */
#ifndef DEEPWOOD_H
#define DEEPWOOD_H

#include <stddef.h>
#include <stdint.h>

#define DW_API __attribute__((visibility("default")))

#ifdef __cplusplus
extern "C" {
#endif

/* ---- Errors ---- */

/* Enumerations travel as int32_t, whose size no compiler option changes. */
typedef int32_t dw_status;
enum {
  DW_OK = 0,
  DW_INVALID_ARGUMENT = 1,
  DW_BAD_MODEL = 2,   /* a model to import is malformed */
  DW_UNSUPPORTED = 3, /* a model uses something that is not implemented */
  DW_BAD_ROWS = 4,    /* the rows do not suit the model */
  DW_DAMAGED = 5,     /* a .wood file fails its checks */
  DW_IO_ERROR = 6,
  DW_BUDGET_TOO_SMALL = 7,
  DW_CANCELLED = 8, /* a callback asked to stop */
  DW_OUT_OF_MEMORY = 9,
  DW_INTERNAL_ERROR = 10
};

/* The message of this thread's latest failure. Valid until its next one; never NULL. */
DW_API const char* dw_last_error(void);
DW_API const char* dw_version(void);

/* Text that may hold any byte. What the library returns is also followed by a NUL. */
typedef struct dw_text {
  const char* data;
  size_t length;
} dw_text;

/* Gets the share done, from 0 to 1, on the calling thread. Returns nonzero to stop. */
typedef int (*dw_progress_callback)(void* user, double done);

/* ---- Contexts: a memory budget, a cache and threads, which models share ---- */

typedef struct dw_context dw_context;

typedef int32_t dw_io;
enum { DW_IO_AUTO = 0, DW_IO_DIRECT = 1, DW_IO_BUFFERED = 2 };

typedef int32_t dw_device;
enum {
  DW_DEVICE_AUTO = 0, /* the CPU, and where they pay, the devices that `deepwood tune` has timed */
  DW_DEVICE_CPU = 1,
  DW_DEVICE_CUDA = 2,
  DW_DEVICE_FPGA = 3,
  DW_DEVICE_FPGA_SIM = 4
};

typedef struct dw_context_options {
  size_t size;
  size_t memory;  /* bytes; 0: a share of what the cgroup or host has free */
  size_t threads; /* 0: every core that the process may use */
  dw_io io;
  dw_device device;
  size_t device_memory; /* bytes; 0: what the device has free */
} dw_context_options;

DW_API dw_status dw_context_create(const dw_context_options* options, dw_context** context);
/* Models keep their context alive, so it may be freed before them. Every free accepts NULL. */
DW_API void dw_context_free(dw_context* context);

/* ---- Models ---- */

typedef struct dw_model dw_model;

/* With a NULL context the model gets one of its own, with the default options. */
DW_API dw_status dw_model_open(dw_context* context, const char* path, dw_model** model);
/* `bytes` is not copied: it must stay unchanged until the model is freed. */
DW_API dw_status dw_model_open_memory(dw_context* context, const void* bytes, size_t length,
                                      dw_model** model);
DW_API void dw_model_free(dw_model* model);

/* Checks every byte, and replays the answers stored at pack time. `progress` may be NULL. */
DW_API dw_status dw_model_verify(const dw_model* model, dw_progress_callback progress, void* user);

typedef int32_t dw_type;
enum {
  DW_FLOAT64 = 0,
  DW_FLOAT32 = 1,
  DW_FLOAT16 = 2,
  DW_INT8 = 3,
  DW_INT16 = 4,
  DW_INT32 = 5,
  DW_INT64 = 6,
  DW_UINT8 = 7, /* also booleans of a byte each */
  DW_UINT16 = 8,
  DW_UINT32 = 9,
  DW_UINT64 = 10,
  /* In a dw_column only: */
  DW_BIT = 11,        /* booleans, eight to a byte, lowest bit first */
  DW_UTF8 = 12,       /* bytes in `data`, and count + 1 int32_t `offsets` */
  DW_LARGE_UTF8 = 13, /* the same, with int64_t offsets */
  DW_TEXT = 14        /* an array of dw_text; one whose data is NULL is missing */
};

typedef int32_t dw_output;
enum {
  DW_OUTPUT_SCORE = 0,    /* after the link: probabilities or values */
  DW_OUTPUT_MARGIN = 1,   /* before it */
  DW_OUTPUT_LABEL = 2,    /* for each target, the position of its label (see dw_model_label) */
  DW_OUTPUT_LEAF = 3,     /* for each tree, the framework's number of the leaf */
  DW_OUTPUT_PER_TREE = 4, /* for each tree, what it adds */
  DW_OUTPUT_SHAP = 5      /* for each margin, what each column contributes, then the bias */
};

typedef struct dw_model_info {
  size_t size;
  size_t columns;
  size_t targets; /* the things that it classifies; 0 unless it is a classifier */
  size_t properties;
  dw_type score_type; /* DW_FLOAT32 or DW_FLOAT64: the type in which the framework answers */
  int32_t has_names;  /* whether its columns do */
} dw_model_info;

typedef int32_t dw_coding;
enum {
  DW_CODING_NUMBER = 0, /* numbers, as they are */
  DW_CODING_NAMES = 1,  /* categories that are text */
  DW_CODING_VALUES = 2, /* categories that are numbers */
  DW_CODING_HASH = 3    /* categories that are known by a hash of their text */
};

typedef struct dw_column_info {
  size_t size;
  dw_text name;
  size_t categories; /* how many dw_model_category lists */
  dw_coding coding;
  int32_t used; /* whether any tree needs it */
} dw_column_info;

typedef int32_t dw_label_type;
enum { DW_LABEL_INTEGER = 0, DW_LABEL_REAL = 1, DW_LABEL_TEXT = 2, DW_LABEL_BOOLEAN = 3 };

typedef struct dw_target_info {
  size_t size;
  size_t labels;
  dw_label_type label_type;
} dw_target_info;

/* Text that these return lives as long as the model. */
DW_API dw_status dw_model_get_info(const dw_model* model, dw_model_info* info);
DW_API dw_status dw_model_column(const dw_model* model, size_t column, dw_column_info* info);
DW_API dw_status dw_model_target(const dw_model* model, size_t target, dw_target_info* info);
DW_API dw_status dw_model_label(const dw_model* model, size_t target, size_t position,
                                dw_text* label);
DW_API dw_status dw_model_property(const dw_model* model, size_t index, dw_text* key,
                                   dw_text* value);
/* A column's category: `name` with DW_CODING_NAMES, `value` with DW_CODING_VALUES. The other
 * becomes empty or NaN, and may be NULL. */
DW_API dw_status dw_model_category(const dw_model* model, size_t column, size_t position,
                                   dw_text* name, double* value);
/* The number that stands for a category in a matrix of doubles. NaN if training never saw it. */
DW_API dw_status dw_model_category_code(const dw_model* model, size_t column, const char* category,
                                        size_t length, double* code);
/* The numbers in each row's answer. */
DW_API dw_status dw_model_width(const dw_model* model, dw_output output, size_t* width);

/* As snprintf does, these write at most `capacity` bytes, the last a NUL, and set `length` to that
 * of the whole text. If it is not less than `capacity`, call again with more. */
DW_API dw_status dw_model_inspect_json(const dw_model* model, char* buffer, size_t capacity,
                                       size_t* length);
DW_API dw_status dw_model_stats_json(const dw_model* model, char* buffer, size_t capacity,
                                     size_t* length);

/* ---- Rows ---- */

/* Of the Arrow C data interface. They are only read: releasing them is left to the caller. */
struct ArrowSchema;
struct ArrowArray;

/* Numbers whose columns are the model's, in order. They need no alignment. */
typedef struct dw_matrix {
  const void* data;
  dw_type type;
  size_t columns;
  ptrdiff_t row_stride; /* both in bytes, and taken as given: 0 repeats, negative runs backwards */
  ptrdiff_t column_stride;
} dw_matrix;

/* Compressed sparse rows, whose columns are the model's, in order. */
typedef struct dw_csr {
  const void* values;
  const void* indices;
  const void* row_starts; /* one more than there are rows */
  dw_type type;
  dw_type index_type; /* of `indices` and `row_starts`: DW_INT32 or DW_INT64 */
  size_t entries;
  size_t columns;
} dw_csr;

/* A column of a data frame. Columns match the model's by name, or by position if either side has
 * no names. */
typedef struct dw_column {
  dw_text name;
  dw_type type;
  int32_t holds_codes; /* its numbers are the model's category codes already */
  const void* data;
  ptrdiff_t stride;     /* in bytes, taken as given; for numbers and DW_TEXT */
  const void* offsets;  /* for DW_UTF8 and DW_LARGE_UTF8 */
  const uint8_t* valid; /* a bit a row, lowest first, set unless it is missing; NULL if none is */
  size_t first_bit;     /* of row 0, in `valid` and in DW_BIT data */
  /* If set, `data` holds integer positions in this column, and a negative one is missing. */
  const struct dw_column* dictionary;
  size_t dictionary_size;
  /* If set, this array holds the values, and only `name` and `holds_codes` apply. */
  const struct ArrowSchema* arrow_schema;
  const struct ArrowArray* arrow_array;
} dw_column;

/* Set one of: `matrix`; `csr`; `columns` and `column_count`; `arrow_schema` and `arrow_array`. */
typedef struct dw_rows {
  size_t size;
  size_t count;
  const dw_matrix* matrix;
  const dw_csr* csr;
  const dw_column* columns;
  size_t column_count;
  const struct ArrowSchema* arrow_schema; /* a struct array (a record batch) of `count` rows */
  const struct ArrowArray* arrow_array;
  /* Nonzero if `matrix` lies in a CUDA device's memory, ready on the legacy default stream. */
  size_t on_device;
} dw_rows;

/* ---- Predicting ---- */

/* What becomes of a category that training never saw. */
typedef int32_t dw_unknown;
enum { DW_UNKNOWN_DEFAULT = 0, DW_UNKNOWN_ERROR = 1, DW_UNKNOWN_MISSING = 2 };

/* When labels and tolerances stop before the last tree: by default, where that saves time. */
typedef int32_t dw_early_exit;
enum { DW_EARLY_EXIT_AUTO = 0, DW_EARLY_EXIT_ALWAYS = 1, DW_EARLY_EXIT_NEVER = 2 };

typedef struct dw_predict_options {
  size_t size;
  dw_output output;
  dw_type answer_type; /* DW_FLOAT64 or DW_FLOAT32 */
  /* Row after row, a number for each margin; applied by the framework's rule. */
  const double* offsets;
  size_t offset_count;
  size_t chunk_rows; /* the most rows to score at a time; 0: what the budget holds */
  dw_unknown unknown;
  /* If set, a bad row gets NaN answers instead of ending the call, and is reported here: once, in
   * no order, from any thread, but never from two at a time. */
  void (*on_bad_row)(void* user, size_t row, const char* reason);
  /* Polled on the calling thread. Returns nonzero to stop. */
  int (*cancelled)(void* user);
  void* user;
  /* Unless 0, an averaging forest may answer from a sample of its trees, this close to the whole
   * forest's answer with probability `confidence` (0: 0.95). */
  double tolerance;
  double confidence;
  dw_early_exit early_exit;
} dw_predict_options;

/* Writes each row's answer, row after row. `capacity` is how many numbers `answers` holds. */
DW_API dw_status dw_predict(const dw_model* model, const dw_rows* rows,
                            const dw_predict_options* options, void* answers, size_t capacity);

/* One row, at the least cost. */
DW_API dw_status dw_predict_row(const dw_model* model, const double* row, size_t columns,
                                dw_output output, double* answers, size_t capacity);
DW_API dw_status dw_predict_row_float(const dw_model* model, const float* row, size_t columns,
                                      dw_output output, double* answers, size_t capacity);

/* ---- Queries. docs/queries.md is their manual. ---- */

/* What a column may be, ends included. From -INFINITY to INFINITY is unknown: any value, any
 * category, or none. Two NaNs are a missing value. */
typedef struct dw_range {
  size_t column;
  const double* low;
  const double* high;
  int32_t per_row;  /* both point to a number for each row, instead of one for all */
  int32_t relative; /* they are added to the row's own value */
} dw_range;

/* Limits of the score or margin while those columns lie anywhere in their ranges and the others are
 * as in the row. As dw_predict, but each number becomes two: its lower limit, then its upper. */
DW_API dw_status dw_bounds(const dw_model* model, const dw_rows* rows, const dw_range* ranges,
                           size_t range_count, const dw_predict_options* options, void* answers,
                           size_t capacity);

typedef struct dw_explain_options {
  size_t size;
  size_t top;           /* contributions to draw; 0: 10 */
  const size_t* margin; /* whose; NULL: the greatest */
  const size_t* trees;  /* whose paths to tell */
  size_t tree_count;
} dw_explain_options;

/* Why one row gets its prediction, as text for people. It is written as dw_model_inspect_json
 * writes its own. Of `how`, only the offsets, `unknown` and `cancelled` count. */
DW_API dw_status dw_explain(const dw_model* model, const dw_rows* row,
                            const dw_predict_options* how, const dw_explain_options* options,
                            char* buffer, size_t capacity, size_t* length);

/* ---- Packing ---- */

/* Packs one or more models into a .wood file. One thread at a time. */
typedef struct dw_packer dw_packer;

enum { DW_LAYOUT_AUTO = 0 /* the cheaper, by simulation */, DW_LAYOUT_BLOCKSET, DW_LAYOUT_TREX };
enum { DW_FOR_LATENCY = 0 /* single rows */, DW_FOR_BATCH };

typedef struct dw_pack_options {
  size_t size;
  size_t memory;       /* bytes; 0: a share of what the cgroup or host has free */
  uint32_t block_size; /* a power of two, from 512 to 65536; 0: 4096 */
  int32_t compress;
  /* Rows like those to be scored, which say what is likely to be visited. The struct is copied;
   * what it points to must stay until the packer is freed. */
  const dw_rows* sample;
  const char* sample_file; /* or the path of such rows: CSV, LibSVM or .npy */
  uint32_t layout;         /* a DW_LAYOUT_ value */
  uint32_t workload;       /* a DW_FOR_ value: what the layout should suit */
} dw_pack_options;

enum { DW_BEST_ITERATION = 0 /* all, if the model names no best one */, DW_ALL_ITERATIONS = -1 };

typedef struct dw_import_options {
  size_t size;
  int64_t iterations;    /* the first so many, or one of the two above */
  const double* missing; /* a value that also means missing */
  dw_unknown unknown;
  /* Something that the user should know, such as a stop at the best iteration. */
  void (*on_notice)(void* user, const char* notice);
  dw_progress_callback on_progress;
  void* user;
} dw_import_options;

DW_API dw_status dw_packer_create(const char* path, const dw_pack_options* options,
                                  dw_packer** packer);
/* Adds a model file, whose format is recognised by its content. */
DW_API dw_status dw_packer_add_file(dw_packer* packer, const char* path,
                                    const dw_import_options* options);
/* The file appears only now. After this, or after a failure, the packer can only be freed. */
DW_API dw_status dw_packer_commit(dw_packer* packer);
DW_API void dw_packer_free(dw_packer* packer);

/* ---- Building: a model from the caller's own arrays. docs/builder.md is its manual. ---- */

/* A number for each node, of a type up to DW_UINT64 other than DW_FLOAT16. */
typedef struct dw_array {
  const void* data; /* needs no alignment */
  dw_type type;
  ptrdiff_t stride; /* in bytes, taken as given */
} dw_array;

/* Node 0 is the root. An array marked optional may have NULL data. */
typedef struct dw_tree {
  size_t size;
  size_t nodes;
  dw_array left; /* 0 or less in a leaf */
  dw_array right;
  dw_array column;
  dw_array threshold;    /* a row goes left if its value is at most this */
  dw_array missing_left; /* optional: nonzero if a missing value goes left */
  dw_array cover;        /* optional: the training rows or weight that reached a leaf */
  dw_array leaf_id;      /* optional: the number to report for a leaf, if not its position */
  dw_array set;          /* optional: unless negative, the set of the codes that go left */
  const uint8_t* sets;   /* one after another; a bit for each code, lowest first */
  size_t set_count;
  size_t set_bytes;      /* of each */
  dw_matrix values;      /* a row for each node; a leaf's is added to the sums from `output` on */
  const double* weight;  /* multiplies the values; NULL for 1 */
  uint32_t forest;       /* never less than the tree before */
  uint32_t output;       /* within the forest */
  int32_t strictly_less; /* a value equal to the threshold goes right */
} dw_tree;

/* `description` is JSON: everything about the model but its trees. */
DW_API dw_status dw_packer_begin_model(dw_packer* packer, const char* description);
DW_API dw_status dw_packer_add_tree(dw_packer* packer, const dw_tree* tree);
DW_API dw_status dw_packer_end_model(dw_packer* packer);
/* After the last model or file: changes what `description` names, such as the labels. */
DW_API dw_status dw_packer_amend(dw_packer* packer, const char* description);
/* As dw_packer_commit, but first `refuse` gets a path from which the finished file opens. If it
 * returns nonzero the file never appears, and the status is DW_CANCELLED. */
DW_API dw_status dw_packer_commit_unless(dw_packer* packer,
                                         int (*refuse)(void* user, const char* path), void* user);

#ifdef __cplusplus
}
#endif

#endif /* DEEPWOOD_H */
