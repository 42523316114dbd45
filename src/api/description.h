#pragma once

#include <string_view>

#include "io/base/budget.h"
#include "layout/model/schema.h"

namespace deepwood::api {

// Sets the fields of `schema` that the JSON `description` names, as docs/builder.md specifies, and
// leaves the others. It does not validate the result. Throws kBadModel.
void apply_description(std::string_view description, Budget& budget, Schema& schema);

}  // namespace deepwood::api
