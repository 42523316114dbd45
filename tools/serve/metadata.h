#pragma once

#include <cstddef>
#include <span>
#include <string>

#include "tools/serve/registry.h"

// What the Open Inference Protocol, and Triton's extensions to it, say of a server and its models.
namespace deepwood::serve {

std::string server_metadata();
std::string model_metadata(const ServedModel& model);
std::string model_configuration(const ServedModel& model, size_t max_rows);
std::string model_index(std::span<const Registry::Shared> models);

}  // namespace deepwood::serve
