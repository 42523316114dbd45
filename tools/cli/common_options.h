#pragma once

#include <cmath>
#include <optional>

#include "src/api/predict_file.h"
#include "src/engine/context.h"
#include "src/rows/files/row_reader.h"
#include "tools/cli/arguments.h"

// Options that several commands take.
namespace deepwood::cli {

// A whole number from 1 to `most`.
int64_t parse_count(const std::string& text, int64_t most);
// A number above 0, and less than `below`.
double parse_positive(const std::string& text, double below = HUGE_VAL);
// A size above 0.
size_t parse_budget(const std::string& text);

void add_memory(Arguments& app, size_t& into);
void add_context(Arguments& app, ContextOptions& context);
void add_threads(Arguments& app, ContextOptions& context);
void add_unknown(Arguments& app, std::optional<Unknown>& into);
// Under headings of their own, so they come last.
void add_early_exit(Arguments& app, FileRequest& request);
void add_reading(Arguments& app, ReadOptions& read);

}  // namespace deepwood::cli
