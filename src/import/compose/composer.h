#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <vector>

#include "layout/model/model_sink.h"
#include "src/import/compose/member_rules.h"
#include "src/import/compose/one_hot.h"

namespace deepwood {

// Makes one model of a pipeline and the models that it feeds. Each becomes a forest of its own,
// whose features are values of the pipeline.
//
//   for each member:  expect, then all that an importer does with a ModelSink
//   once:             finish
class Composer final : public ModelSink {
 public:
  // Begins a model in `builder`, which must outlive the composer. `keys` is float64 if any
  // member's are.
  Composer(ModelSink& builder, Precision keys, Pipeline pipeline, std::vector<Member> members);

  // Says how the next member treats its input: `own` has its columns, keys and input rules.
  void expect(Schema own);
  void begin_model(Precision keys) override;
  uint32_t slot(const Slot& slot) override;
  void add_tree(const SourceTree& source) override;
  void revise(const Revision& change) override;
  void end_model(Schema schema) override;
  Budget& budget() override { return builder_.budget(); }
  size_t tree_count() const override { return builder_.tree_count(); }

  // The schema with which to end the builder's model. `whole` has its input rules, its properties
  // and the steps that follow the members'.
  Schema finish(Schema whole);

 private:
  // A slot that the member asked for.
  struct Wanted {
    Slot slot;
    std::optional<uint32_t> own = {};  // the builder's, once a split needs the feature itself
    std::optional<OneHot> one_hot = {};
  };
  struct Encoder {
    std::vector<uint32_t> features;  // by code
    std::optional<uint32_t> slot;    // the builder's, once a split tests the code
  };

  const Member& member() const { return members_[ended_.size()]; }
  std::vector<Transform> rules_for(uint32_t feature, SlotKind kind);
  uint32_t intern(Transform transform, uint32_t after);
  uint32_t keep(uint32_t pipeline_transform);
  PipelineValue keep_feature(uint32_t feature, SlotKind kind);
  void list_hot_features();
  uint32_t own_slot(Wanted& wanted);
  void place_split(SourceNode& split);
  void place_linear_leaves();
  bool adopt_members_rules(Schema& whole);

  ModelSink& builder_;
  Precision keys_;
  Pipeline pipeline_;
  std::vector<Member> members_;
  std::vector<Schema> ended_;
  Schema result_;  // its transforms, counters and forests so far
  std::map<std::vector<uint64_t>, uint32_t> interned_;
  std::vector<uint32_t> kept_;  // by the pipeline's transform: the result's
  std::vector<PipelineValue> raw_values_;

  // Of the member at hand.
  std::optional<Schema> own_;
  std::vector<Wanted> wanted_;
  std::map<PipelineValue, Encoder> encoders_;
  std::map<uint32_t, uint32_t> raw_by_feature_;
  SourceTree tree_;
  Reservation memory_;
};

}  // namespace deepwood
