#include "src/engine/offload_run.h"

#include <algorithm>
#include <array>
#include <mutex>

namespace deepwood {
namespace {

class Pipeline {
 public:
  Pipeline(OffloadedModel& model, const Job& job, const DeviceRun& run)
      : model_(model), job_(job), run_(run), failed_at_(job.rows) {
    const OffloadPlan& plan = model.plan();
    chunk_rows_ = std::min(plan.demand.rows_at_once(job.rows), job.rows);
    if (job.request.chunk_rows != 0) chunk_rows_ = std::min(chunk_rows_, job.request.chunk_rows);
    // Another form of rows may take more scratch than the one that the plan was made for.
    while (chunk_rows_ > 1 && Chunk::memory_size(job, chunk_rows_, false) > plan.staging) {
      chunk_rows_ = chunk_rows_ * 3 / 4;
    }
  }

  DeviceRunResult run(ThreadPool& threads) {
    const size_t chunks = (job_.rows + chunk_rows_ - 1) / chunk_rows_;
    if (run_.sharing.feeders == 0) {
      threads.run(std::min(model_.plan().demand.feeders, chunks),
                  [&](size_t worker) { feed(worker, worker == 0); });
    } else {
      threads.run(1 + run_.sharing.feeders,
                  [&](size_t worker) { worker == 0 ? score_slices() : feed(worker - 1, false); });
    }
    if (next_ < job_.rows) result_.undone.push_back({next_, job_.rows - next_});
    std::erase_if(result_.undone, [&](const RowRange& rows) { return rows.first >= failed_at_; });
    std::ranges::sort(result_.undone, {}, &RowRange::first);
    return std::move(result_);
  }

 private:
  // A chunk on its way through a lane.
  struct Flight {
    RowRange rows;  // none once it has landed
    Lane* lane = nullptr;
    std::optional<Chunk> chunk;
    Batch batch;
  };

  // In order, so that the first range to fail has the first bad row.
  RowRange take(size_t least, double share = 0) {
    const std::lock_guard lock(mutex_);
    if (result_.failure || result_.device_failure) return {};
    const size_t left = job_.rows - next_;
    const auto wanted = static_cast<size_t>(share * static_cast<double>(left));
    const size_t count = std::min(left, std::max(least, wanted));
    return {std::exchange(next_, next_ + count), count};
  }

  void leave(RowRange& rows) {
    const std::lock_guard lock(mutex_);
    if (rows.count > 0) result_.undone.push_back(std::exchange(rows, {}));
  }

  // Records the exception that is being handled. Only a bad row lets earlier rows speak first.
  void note_failure(size_t first) {
    const std::lock_guard lock(mutex_);
    try {
      throw;
    } catch (const DeviceFailure& failure) {
      if (!result_.device_failure) result_.device_failure = failure;
      return;
    } catch (const BadRow&) {
      if (first >= failed_at_) return;
      failed_at_ = first;
    } catch (...) {
      failed_at_ = 0;
    }
    result_.failure = std::current_exception();
  }

  // Slices shrink, so that the CPU ends with the device whatever their real speeds.
  void score_slices() {
    const double share = run_.sharing.cpu_share;
    const auto least = static_cast<size_t>(share * static_cast<double>(chunk_rows_)) + 1;
    RowRange rows;
    try {
      while ((rows = take(least, share / 2)).count > 0) {
        run_.on_cpu(rows);
        result_.cpu_rows += rows.count;
        job_.poll();
      }
    } catch (...) {
      note_failure(rows.first);
    }
  }

  void feed(size_t feeder, bool polls) {
    std::array<Flight, 2> flights;
    const size_t depth = model_.plan().lanes_each;
    DeviceWork work;
    size_t at = 0;
    try {
      for (size_t idle = 0; idle < depth; at = (at + 1) % depth) {
        Flight& flight = flights[at];
        if (flight.rows.count > 0) land(flight, feeder, work);
        if (polls) job_.poll();
        flight.rows = take(chunk_rows_);
        if (flight.rows.count > 0) {
          launch(flight, model_.station(feeder, at), work);
        } else {
          ++idle;
        }
      }
    } catch (...) {
      note_failure(flights[at].rows.first);
      model_.drop_feeder(feeder);
      for (Flight& flight : flights) leave(flight.rows);
    }
    const std::lock_guard lock(mutex_);
    result_.work += work;
  }

  void launch(Flight& flight, OffloadedModel::Feeder::Station& station, DeviceWork& work) {
    Stopwatch watch;
    const auto [first, count, reported] = flight.rows;
    if (!flight.chunk) flight.chunk.emplace(job_, chunk_rows_, false, station.staging);
    Batch& batch = flight.batch;
    if (run_.raw) {
      flight.chunk->load_sums(first, count);
      batch.raw = *run_.raw;
      const size_t size = batch.raw.type == Precision::kFloat32 ? sizeof(float) : sizeof(double);
      batch.raw.data = static_cast<const std::byte*>(batch.raw.data) +
                       (job_.first_input + first) * batch.raw.row_stride * size;
    } else {
      flight.chunk->load(first, count);
      flight.rows.reported = true;
    }
    batch.rows = count;
    batch.keys = flight.chunk->keys();
    batch.sums = flight.chunk->sums();
    batch.starts_at_base =
        job_.request.offsets == nullptr || job_.schema.offset != OffsetRule::kReplacesBase;
    work[Stage::kKeys] += watch.lap();
    flight.lane = station.lane.get();
    blaming_device([&] { flight.lane->start(batch); });
  }

  void land(Flight& flight, size_t feeder, DeviceWork& work) {
    const Outcome outcome = blaming_device([&] { return flight.lane->wait(); });
    work[Stage::kUpload] += outcome.times.upload;
    work[Stage::kKernel] += outcome.times.kernel;
    work[Stage::kDownload] += outcome.times.download;
    work.cycles += outcome.cycles;
    if (outcome.needs_host) return leave(flight.rows);

    Stopwatch watch;
    if (std::optional<Finisher>& finisher = model_.feeder(feeder).finisher) {
      finisher->add_trees(flight.batch, [&](size_t tree, std::span<uint32_t> terminals) {
        blaming_device([&] { fetch(*flight.lane, tree, terminals); });
      });
    }
    flight.chunk->finish();
    work[Stage::kFinish] += watch.lap();
    work.rows += std::exchange(flight.rows, {}).count;
  }

  void fetch(const Lane& lane, size_t tree, std::span<uint32_t> terminals) const {
    lane.terminals(tree, terminals);
    const auto count = static_cast<uint32_t>(model_.terminal_count(tree));
    uint32_t beyond = 0;
    for (const uint32_t terminal : terminals) beyond |= terminal >= count ? 1 : 0;
    if (beyond != 0) {
      fail(ErrorKind::kIo, "{} returned a leaf that tree {} does not have", model_.device_name(),
           tree);
    }
  }

  OffloadedModel& model_;
  const Job& job_;
  const DeviceRun& run_;
  size_t chunk_rows_;

  std::mutex mutex_;
  size_t next_ = 0;
  size_t failed_at_;
  DeviceRunResult result_;
};

}  // namespace

DeviceRunResult run_on_device(OffloadedModel& model, ThreadPool& threads, const Job& job,
                              const DeviceRun& run) {
  return Pipeline(model, job, run).run(threads);
}

}  // namespace deepwood
