#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "io/block_source.h"
#include "layout/model/schema.h"
#include "src/engine/context.h"
#include "src/engine/offload_stats.h"
#include "src/engine/request.h"
#include "src/engine/summary.h"
#include "src/rows/feature_program.h"
#include "src/rows/rows.h"

namespace deepwood {

// Since the model was opened.
struct Stats {
  uint64_t rows = 0;
  double seconds = 0;  // inside `predict`
  uint64_t reads = 0;
  uint64_t bytes_read = 0;
  uint64_t cache_hits = 0;
  uint64_t peak_memory = 0;  // of the whole context
  std::string io;
  std::string kernel;  // of the latest call, such as "bitsliced/avx2"
  std::string device;
  std::vector<uint64_t> unseen;  // by column
  OffloadStats offload = {};
};

// An open .wood file. Thread-safe, and usable in a forked child. After an error it still works.
class Model {
 public:
  Model(std::shared_ptr<Context> context, const std::string& path);
  Model(std::shared_ptr<Context> context, std::unique_ptr<BlockSource> source);
  ~Model();

  const Schema& schema() const;
  const FeatureProgram& features() const;
  Context& context() const;
  const CellStore& store() const;
  // Numbers in each row's answer. Throws kInvalidArgument if the model has no such output.
  size_t width(Output output) const;

  void predict(const Rows& rows, const Request& request) const;
  // Runs `work`, which answers that many rows in a way of its own: its errors name the file, and
  // the stats count it under `kernel`, a literal.
  void run_query(const char* kernel, size_t rows, const std::function<void()>& work) const;

  Stats stats() const;
  Summary summary() const;
  // Checks every byte, and replays the answers stored at pack time. Throws kDamaged. `progress`,
  // if set, gets the share done, and may throw to stop.
  void verify(const std::function<void(double)>& progress = {}) const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace deepwood
