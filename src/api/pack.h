#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "layout/format/format.h"
#include "layout/model/builder.h"
#include "src/import/import.h"
#include "src/rows/rows.h"

namespace deepwood {

class WoodFile;

// Hands batches of rows to `take`, for the model that `schema` describes.
using SampleSource =
    std::function<void(const Schema& schema, const std::function<void(const Rows&)>& take)>;

struct PackOptions {
  size_t memory = 0;           // 0: a share of what the cgroup or host has free
  uint32_t block_size = 4096;  // a power of two, from 512 to 65536
  bool compress = false;
  std::optional<Layout> layout;  // none: the one that simulation finds cheaper for `workload`
  Workload workload = Workload::kLatency;
  // Rows like those to be scored, which say what is likely to be visited. Without them the model's
  // own cover does.
  SampleSource sample;
};

// Packs one or more models into a .wood file, which appears only on `commit`. One thread at a time.
class Packer {
 public:
  Packer(const std::string& path, PackOptions options);
  ~Packer();

  // A model in any format that `import_file` reads.
  void add_file(const std::string& path, const ImportOptions& options);
  // For a model that the caller streams in, from begin_model to end_model.
  Builder& builder();
  // `approve`, if set, gets a path from which the finished file opens, and may throw to discard it.
  void commit(const std::function<void(const std::string& path)>& approve = {});
  // Instead of all those: packs the model of a .wood file again. `poll` may throw, to stop.
  void commit_copy(const WoodFile& file, const std::function<void()>& poll);

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood
