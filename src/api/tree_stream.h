#pragma once

#include <cstdint>
#include <vector>

#include "layout/model/builder.h"
#include "src/api/deepwood.h"

namespace deepwood::api {

// One model on its way from a caller's arrays into a sink, which must outlive it.
class TreeStream {
 public:
  TreeStream(ModelSink& builder, Schema schema);

  void add(const dw_tree& tree);
  void end();

 private:
  uint32_t slot(double column, bool categorical);
  void read_set(const dw_tree& tree, double set, SourceNode& node);

  ModelSink& builder_;
  Schema schema_;
  std::vector<uint32_t> slots_;  // two for each column: as a number, and as a category
  SourceTree source_;
  Reservation memory_;
};

}  // namespace deepwood::api
