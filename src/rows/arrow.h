#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <string>
#include <vector>

#include "src/rows/rows.h"

// The two structs of the Arrow C data interface, under the guard that its specification asks for.
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE

struct ArrowSchema {
  const char* format;
  const char* name;
  const char* metadata;
  int64_t flags;
  int64_t n_children;
  ArrowSchema** children;
  ArrowSchema* dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  int64_t length;
  int64_t null_count;
  int64_t offset;
  int64_t n_buffers;
  int64_t n_children;
  const void** buffers;
  ArrowArray** children;
  ArrowArray* dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};

#endif

namespace deepwood {

// Views of Arrow arrays, which are neither copied nor released. This object and the arrays must
// outlive the views. A type that holds no numbers or text becomes ValueType::kForeign. Structs that
// contradict themselves throw kInvalidArgument.
class ArrowViews {
 public:
  ColumnView column(const ArrowSchema& schema, const ArrowArray& array, size_t rows);
  // The children of a struct array, which is how a record batch travels.
  std::vector<ColumnView> table(const ArrowSchema& schema, const ArrowArray& array, size_t rows);

 private:
  ColumnView view(const ArrowSchema& schema, const ArrowArray& array, size_t first, size_t rows);

  std::list<ColumnView> dictionaries_;
  std::list<std::string> type_names_;
};

}  // namespace deepwood
