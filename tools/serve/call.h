#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <memory_resource>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "src/import/json.h"
#include "src/rows/files/row_reader.h"
#include "src/rows/rows.h"
#include "tools/serve/exchange.h"
#include "tools/serve/served_model.h"

namespace deepwood::serve {

// One output that a request wants, and in time its values: row after row, in the shape's type.
struct Answer {
  const NamedOutput* output = nullptr;
  bool binary = false;
  std::span<std::byte> values = {};

  size_t row_bytes() const {
    return output->shape.width * (output->shape.type == Precision::kFloat32 ? 4 : 8);
  }
};

// A request for predictions, from its decoding to its answer. It stays on one thread.
struct Call {
  Call(Exchange& exchange, size_t max_rows)
      : exchange(exchange), model(*exchange.model), max_rows(max_rows) {}

  const Schema& schema() const { return model.engine().schema(); }
  // Throws 413 for more than `max_rows`.
  void set_row_count(size_t count);
  // By either of its names. Throws kBadRows if the model has no such output.
  void want(std::string_view output, bool binary = false);
  // Memory that lasts as long as the call, and is charged to it.
  template <class T>
  std::span<T> allocate(size_t count) {
    exchange.memory.take(count, sizeof(T));
    return {static_cast<T*>(arena.allocate(count * sizeof(T), alignof(double))), count};
  }
  std::string_view keep(std::string_view text);

  Exchange& exchange;
  const ServedModel& model;
  size_t max_rows;

  // A matrix with no gaps, or a table of `columns`: the model's, in order, and each with a stride.
  Rows rows;
  std::vector<ColumnView> columns;
  std::vector<Answer> answers;
  bool speaks_tensors = false;
  std::string_view id;

  // What the views point into, beside the request's body.
  std::pmr::monotonic_buffer_resource arena;
  JsonDocument json;
  ReadOptions csv_options;
  std::unique_ptr<RowReader> csv;
  std::string notice;  // the first thing that the CSV reader said
};

// Each sets the call's rows. They throw kBadRows, or kBadModel for JSON of the wrong form.

// A record, or an array of records or of arrays.
void read_records(Call& call, const JsonValue& rows);
// An Open Inference request, which also names its outputs. `binary` is what follows the JSON.
void read_tensors(Call& call, const JsonValue& request, std::string_view binary);
void read_csv(Call& call, std::string_view text);

// Of CSV: false if there is no such option.
bool set_csv_option(ReadOptions& options, std::string_view name, std::string_view value);

}  // namespace deepwood::serve
