#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "layout/model/schema.h"

namespace deepwood {

inline constexpr uint32_t kAbsentColumn = UINT32_MAX;

// For each of the model's columns, its position in `names`; or kAbsentColumn, if it is not there
// and no tree uses it. Other names are ignored.
//
// A name matches exactly; failing that, as the framework rewrote it; failing that, ignoring
// surrounding space and the case of ASCII letters. A model with no names, or with invented ones
// (Column_0, f0), matches by those if the input has them too, and otherwise by position, as does an
// input whose names are all empty.
//
// Throws kBadRows if a column that a tree uses is absent, or could be either of two.
std::vector<uint32_t> match_columns(const Schema& schema, std::span<const std::string_view> names);

// How many of the model's columns `names` has, by name: a header has some, a row of data none.
size_t count_named_columns(const Schema& schema, std::span<const std::string_view> names);

// Whether the model's columns have names that a person gave them.
bool has_column_names(const Schema& schema);

// By column: whether a slot, a counter or a linear leaf reads it.
std::vector<bool> used_columns(const Schema& schema);

// For messages: `column "age"`, or `column 3` if it has no name.
std::string describe_column(const Schema& schema, size_t column);

}  // namespace deepwood
