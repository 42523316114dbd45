#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "io/base/error.h"
#include "layout/model/key_block.h"
#include "layout/model/schema.h"
#include "src/rows/rows.h"

namespace deepwood {

// Thrown for a bad row, so that a front end can name the line of its file instead.
class BadRow : public Error {
 public:
  BadRow(size_t row, const std::string& reason)
      : Error(ErrorKind::kBadRows, fmt::format("row {}, {}", row, reason)),
        row_(row),
        reason_(reason) {}
  size_t row() const { return row_; }
  const char* reason() const { return reason_.what(); }  // column "x": the cause

 private:
  size_t row_;
  std::runtime_error reason_;  // copies without throwing
};

struct RowOptions {
  std::optional<Unknown> unknown;  // overrides every column's rule
  // If set, a bad row is reported here, once and from any thread, instead of ending the call.
  std::function<void(size_t row, std::string_view reason)> on_bad_row;
};

struct BoundColumn {
  const ColumnView* view = nullptr;
  std::vector<double> dictionary;  // decoded, unless decoding the rows' own entries is cheaper
};

// Turns input columns into keys. Thread-safe; the schema must outlive it.
class FeatureProgram {
 public:
  explicit FeatureProgram(const Schema& schema);
  ~FeatureProgram();

  // One call's rows, matched to the model's columns. Shared by that call's threads.
  class Binding {
   private:
    friend class FeatureProgram;
    const Rows* rows_ = nullptr;
    const RowOptions* options_ = nullptr;
    std::vector<BoundColumn> table_;  // by column that the model uses
    std::vector<uint8_t> float32_;    // of a table, by typing
  };

  // Throws kBadRows if the columns do not match. Allocates nothing for a matrix. Both arguments
  // must outlive the binding.
  Binding bind(const Rows& rows, const RowOptions& options) const;
  // Makes a table's transforms work in the types that they do for `other`, whose schema has the
  // same typings.
  void type_like(Binding& binding, const Binding& other) const;

  static constexpr size_t kMaxRun = 512;
  // The scratch that `run` needs for `count` rows.
  size_t scratch_size(const Binding& binding, size_t count) const;
  // Writes `count` rows, from row `first`, to the start of `block`; `count` is at most kMaxRun.
  // `scratch` is aligned to 64. Returns whether any row is bad, and if so `bad` says which, with a
  // byte a row; a bad row still gets keys.
  bool run(const Binding& binding, size_t first, size_t count, const KeyBlock& block,
           std::byte* scratch, uint8_t* bad) const;

  // Whether any tree needs that column.
  bool uses(size_t column) const;
  // The code that stands for a category in a matrix of doubles, if the column knows it.
  std::optional<double> category_code(size_t column, std::string_view category) const;
  // By column: how many values so far were categories that training never saw.
  std::vector<uint64_t> unseen_counts() const;
  // The bytes that this object holds.
  size_t memory_size() const;

 private:
  std::span<const uint8_t> float32_typings(const Binding& binding) const;

  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood
