#pragma once

#include <vector>

#include "layout/model/reference.h"
#include "src/api/pack.h"

namespace deepwood {

struct Sample {
  Reservation memory;
  std::vector<KeyedRow> rows;
};

// Keys an even, repeatable share of the rows: up to 16,384, or what an eighth of the budget holds.
// They come shuffled.
Sample take_sample(const Schema& schema, const SampleSource& source, Budget& budget);

}  // namespace deepwood
