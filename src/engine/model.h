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
#include "src/engine/request.h"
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
};

// What a file holds, and what scoring from it takes.
struct Summary {
  uint32_t format_version = 0;
  std::string id;  // a hash of the contents, in hexadecimal
  std::string layout;
  bool compressed = false;
  uint32_t block_size = 0;
  uint64_t trees = 0;
  uint64_t splits = 0;
  uint64_t cells = 0;
  uint32_t max_depth = 0;
  // These add up to `file_bytes`.
  uint64_t canopy_bytes = 0;
  uint64_t cell_bytes = 0;
  uint64_t note_bytes = 0;   // cover and leaf numbers
  uint64_t table_bytes = 0;  // header, schema, directory, dictionary
  uint64_t padding_bytes = 0;
  uint64_t file_bytes = 0;
  // Budgets: the least that predicts; the least that keeps the canopy; one that keeps everything.
  uint64_t least_memory = 0;
  uint64_t canopy_memory = 0;
  uint64_t resident_memory = 0;
  // Expected for one row, with the canopy in memory and with nothing in it.
  double reads_per_row = 0;
  double cold_reads_per_row = 0;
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
  // Numbers in each row's answer. Throws kInvalidArgument if the model has no such output.
  size_t width(Output output) const;

  void predict(const Rows& rows, const Request& request) const;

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
