#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>

#include "io/base/budget.h"
#include "layout/model/schema.h"
#include "layout/model/source_tree.h"

namespace deepwood {

// What an importer writes to: begin_model, then slot and add_tree as needed, then end_model.
// Faults throw kBadModel; the message names the tree and node, and the caller adds the file.
class ModelSink {
 public:
  virtual ~ModelSink() = default;

  // `keys` is the type in which the framework compares.
  virtual void begin_model(Precision keys) = 0;
  // The number of a slot equal to `slot`, which is added if it is new. Ask only for those that
  // splits use. It is a map look-up, so keep the answer where nodes are many.
  virtual uint32_t slot(const Slot& slot) = 0;
  virtual void add_tree(const SourceTree& source) = 0;
  // After the last tree: changes what the slots and the linear leaves read.
  using Revision = std::function<void(std::span<Slot> slots, std::span<uint32_t> raw_columns)>;
  virtual void revise(const Revision& change) = 0;
  virtual void end_model(Schema schema) = 0;

  // For an importer to charge its own buffers to.
  virtual Budget& budget() = 0;
  virtual size_t tree_count() const = 0;
};

}  // namespace deepwood
