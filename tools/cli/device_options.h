#pragma once

#include "io/base/size.h"
#include "src/engine/context.h"
#include "tools/cli/arguments.h"

namespace deepwood::cli {

inline void add_device_memory(Arguments& app, ContextOptions& context) {
  app.value("--device-memory", "SIZE",
            "Most memory to hold on a GPU or FPGA (default: what is free)",
            [&context](const std::string& text) {
              context.device_memory = parse_size(text);
              if (context.device_memory == 0) {
                fail(ErrorKind::kInvalidArgument, "the budget must be more than 0");
              }
            });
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
