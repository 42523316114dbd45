#pragma once

#include "tools/cli/arguments.h"

// Each adds one command to the program, and has a file of its own.
namespace deepwood::cli {

void add_pack(Arguments& program);
void add_predict(Arguments& program);
void add_bounds(Arguments& program);
void add_explain(Arguments& program);
void add_inspect(Arguments& program);
void add_verify(Arguments& program);
void add_hdl(Arguments& program);
void add_repo(Arguments& program);
void add_serve(Arguments& program);
void add_tune(Arguments& program);

}  // namespace deepwood::cli
