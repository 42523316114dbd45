#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "io/base/budget.h"
#include "layout/model/schema.h"
#include "src/import/compose/member_rules.h"

namespace deepwood::api {

// Sets the fields of `schema` that the JSON `description` names, as docs/builder.md specifies, and
// leaves the others. It does not validate the result. Throws kBadModel.
void apply_description(std::string_view description, Budget& budget, Schema& schema);

// A model that is made of others.
struct WholeModel {
  Schema schema;  // without its columns, which the pipeline has
  Pipeline pipeline;
  std::vector<Member> members;
};

// Nothing if the description has no members. Throws kBadModel.
std::optional<WholeModel> read_whole_model(std::string_view description, Budget& budget);

}  // namespace deepwood::api
