#pragma once

#include <memory>
#include <string>
#include <vector>

#include "io/block_source.h"
#include "src/engine/context.h"

namespace deepwood::serve {

// Where models come from, and when they change. One thread at a time; any call may block.
class ModelSource {
 public:
  virtual ~ModelSource() = default;

  // The names to serve now. After a failure, those that are being served stay.
  virtual std::vector<std::string> names() = 0;
  // Opaque text that changes when `name` comes to stand for other bytes.
  virtual std::string version(const std::string& name) = 0;
  virtual std::unique_ptr<BlockSource> open(const std::string& name, Context& context) = 0;
  // Whether there is no point in starting without it.
  virtual bool is_required(const std::string& name) const = 0;
};

// Files and URLs, and the .wood files of folders, each named by its stem. A model in a repository
// keeps its name, with its version or tag if several are given, and a repository stands for the
// newest version of each model.
std::unique_ptr<ModelSource> models_at(std::vector<std::string> locations);

}  // namespace deepwood::serve
