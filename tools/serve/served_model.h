#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "io/base/aligned_buffer.h"
#include "src/engine/model.h"
#include "src/rows/files/answer_writer.h"
#include "tools/serve/metrics.h"
#include "tools/serve/record_columns.h"

namespace deepwood::serve {

// Something that a model can answer.
struct NamedOutput {
  std::string_view name;    // as for `deepwood predict --output`
  std::string_view tensor;  // in the Open Inference Protocol
  Output output;
  AnswerShape shape;
};

// One version of a model. Requests share it, and it lasts until the last of them ends. Thread-safe.
class ServedModel {
 public:
  // With `copies`, the whole file is read into the context's memory, where nothing that happens to
  // the source can harm it. `poll` may throw to stop that.
  ServedModel(std::string name, const std::shared_ptr<Context>& context,
              std::unique_ptr<BlockSource> source, bool copies,
              std::shared_ptr<ModelCounters> counters, const std::function<void()>& poll);

  const std::string& name() const { return name_; }
  const std::string& hash() const { return hash_; }
  const Model& engine() const { return engine_; }
  size_t copied_bytes() const { return copy_.bytes.size(); }
  const RecordColumns& columns() const { return columns_; }
  // The score comes first.
  std::span<const NamedOutput> outputs() const { return outputs_; }
  // They pass from each version to the next.
  ModelCounters& counters() const { return *counters_; }

  // Has the kernel for single rows built now, so that no request waits for that.
  void warm_up(const std::function<void()>& poll) const;

  // Whether a small request is likely to take less time than handing it to another thread.
  bool is_quick() const { return quick_.load(std::memory_order_relaxed); }
  // For the sake of that: what each of some small requests took.
  void note_seconds(double seconds) const;

 private:
  struct Copy {
    std::shared_ptr<Context> context;
    Reservation memory;
    AlignedBuffer bytes;
  };
  std::unique_ptr<BlockSource> copy(std::unique_ptr<BlockSource> source,
                                    const std::function<void()>& poll);

  std::string name_;
  Copy copy_;
  Model engine_;
  std::string hash_;
  RecordColumns columns_;
  std::vector<NamedOutput> outputs_;
  std::shared_ptr<ModelCounters> counters_;
  mutable std::atomic<bool> quick_{false};
};

}  // namespace deepwood::serve
