#pragma once

#include <optional>
#include <vector>

#include "src/import/compose/pipeline.h"

namespace deepwood {

// One of the models inside a composed one.
struct Member {
  std::vector<PipelineValue> features;
  // For which rows it is given a sparse matrix: kAlways, kSparse, or none.
  std::optional<When> sparse = When::kSparse;
  // Whether the whole's link starts from the member's scores, and not its margins; and the same for
  // the steps to the whole's labels.
  bool links_scores = true;
  bool links_labels = false;
};

// What the member's framework, whose model is `own`, does to one of its features before a tree sees
// it: the transforms that follow the pipeline's. `kind` is that of the slot that reads them.
std::vector<Transform> rules_as_transforms(const Member& member, const Schema& own,
                                           uint32_t feature, SlotKind kind, Pipeline& pipeline);

}  // namespace deepwood
