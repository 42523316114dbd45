#pragma once

#include <list>
#include <vector>

#include "src/api/deepwood.h"
#include "src/rows/arrow.h"
#include "src/rows/rows.h"

namespace deepwood::api {

// A C caller's description of rows, checked and restated as views. The values are not copied.
class CallerRows {
 public:
  explicit CallerRows(const dw_rows* rows);
  CallerRows(const CallerRows&) = delete;
  CallerRows& operator=(const CallerRows&) = delete;

  const Rows& get() const { return rows_; }

 private:
  ColumnView column(const dw_column& given, size_t rows);

  Rows rows_;
  std::vector<ColumnView> columns_;
  std::list<ColumnView> dictionaries_;
  ArrowViews arrow_;
};

}  // namespace deepwood::api
