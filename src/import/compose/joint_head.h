#pragma once

#include <span>

#include "src/import/compose/member_rules.h"

namespace deepwood {

// The head that runs each member's own steps on its own columns, and then those of `whole`. If that
// has neither steps nor targets, a single member keeps its head as it is.
Head joint_head(std::span<const Member> members, std::span<const Schema> own, Head whole);

}  // namespace deepwood
