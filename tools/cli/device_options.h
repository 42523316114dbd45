#pragma once

#include "src/engine/context.h"
#include "tools/cli/common_options.h"

namespace deepwood::cli {

inline void add_device_memory(Arguments& app, ContextOptions& context) {
  app.value("--device-memory", "SIZE",
            "Most memory to hold on a GPU or FPGA (default: nearly all that is free)",
            [&context](const std::string& text) { context.device_memory = parse_budget(text); });
}

inline void add_device(Arguments& app, ContextOptions& context) {
  std::vector<std::pair<std::string, std::string>> names;
  names.reserve(kDeviceNames.size());
  for (const std::string_view name : kDeviceNames) names.emplace_back(name, name);
  app.choice("--device", "Where to score; auto uses those that `tune` has timed", context.device,
             names);
  add_device_memory(app, context);
}

}  // namespace deepwood::cli
