#pragma once

#include "layout/model/schema.h"

namespace deepwood {

bool same_rules(InputRules a, InputRules b);

// Makes `whole` describe the average of its own trees and `part`'s. Throws kBadModel, naming the
// difference, unless both average their trees and agree on everything else.
void join(Schema& whole, const Schema& part);

}  // namespace deepwood
