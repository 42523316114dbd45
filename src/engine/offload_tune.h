#pragma once

#include <string>
#include <vector>

#include "accel/offload/costs.h"
#include "src/engine/model.h"

// The measurements of `deepwood tune`.
namespace deepwood {

// Powers of ten, and then `rows`.
std::vector<size_t> tuning_sizes(size_t rows);

struct Timings {
  std::vector<double> seconds;  // for each of `tuning_sizes`, once set-up is paid
  std::vector<double> margins;  // of all the rows
};

// Scores the first rows again and again, wherever the model's context sends them.
Timings time_model(const Model& model, const Rows& rows);

// Times a model whose context names a device, and derives the device's terms. `cpu` is for the same
// rows. Throws if the device fails, or if its margins differ from the CPU's in any bit.
DeviceTerms measure_device(const Model& model, const Rows& rows, const Timings& cpu,
                           Timings& timings);

}  // namespace deepwood
