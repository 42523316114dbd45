#pragma once

#include <span>

#include "layout/format/format.h"

namespace deepwood {

// A tree's entry in the directory, less what depends on how it is stored. `visits` are by leaf, and
// add up to one.
TreeEntry describe(const Tree& tree, std::span<const double> visits);

}  // namespace deepwood
