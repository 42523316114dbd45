#include "src/engine/offload_model.h"

#include <algorithm>

namespace deepwood {
namespace {

Reservation take_now(Budget& budget, size_t bytes, std::string_view what) {
  budget.reclaim(bytes, BlockCache::kNormalRank + 1);
  std::optional<Reservation> taken = budget.try_reserve(bytes);
  if (!taken) throw DeviceFailure(ErrorKind::kBudget, fmt::format("other jobs hold the {}", what));
  return std::move(*taken);
}

}  // namespace

OffloadedModel::OffloadedModel(const CellStore& store, const Job& job,
                               std::shared_ptr<OpenDevice> device, const DeviceTerms& terms,
                               size_t host_room, bool waits)
    : store_(store), device_(std::move(device)) {
  Budget& on_device = device_->memory;
  const OffloadRoom room{host_room, on_device.limit() - on_device.used()};
  store.file.tables();  // whose damage is not the device's fault
  plan_ = blaming_device([&] { return plan_offload(store, job, *device_->device, terms, room); });
  feeders_.resize(plan_.demand.feeders);

  Budget& budget = store.context.budget;
  device_memory_ = take_now(on_device, plan_.offer.device_memory, "device's memory");
  const auto take = [&](size_t bytes) {
    return waits ? budget.reserve(bytes, "scoring on a device")
                 : take_now(budget, bytes, "memory budget");
  };
  host_memory_ = take(plan_.host_memory);
  const Reservation loading = take(plan_.loading_memory);
  program_ = blaming_device([&] { return device_->device->load(plan_.placement(job.schema)); });
  add_trees(job);
  blaming_device([&] { program_->finish(); });
}

void OffloadedModel::add_trees(const Job& job) {
  if (plan_.yield == Yield::kSums) {
    return read_trees(store_.file, Notes::kSkip, [&](const Tree& tree) {
      job.poll();
      blaming_device([&] { program_->add(tree); });
    });
  }
  tables_.reserve(plan_.trees.size());
  std::vector<CellRoot> roots;
  std::vector<uint32_t> nodes;
  const auto add_top = [&](const Tree& tree) {
    job.poll();
    nodes.resize(roots.size());
    std::ranges::transform(roots, nodes.begin(), &CellRoot::node);
    const TreeEntry& placed = plan_.trees[tables_.size()];
    TopLimits limits = plan_.limits;
    limits.depth = placed.depth;
    limits.set_codes = placed.set_codes;
    const HotTop top = cut_hot_top(tree, nodes, limits);
    tables_.emplace_back(tree, top, roots, job.schema.forests[tree.role.forest].sum);
    blaming_device([&] { program_->add(top.tree); });
  };
  read_trees(store_.file, Notes::kRead, add_top, &roots);
}

std::string_view OffloadedModel::placement() const {
  if (std::ranges::any_of(tables_, [](const TerminalTable& top) { return !top.cells.empty(); })) {
    return "hot tops";
  }
  return plan_.offer.streamed_bytes > 0 ? "streamed" : "resident";
}

OffloadedModel::Feeder& OffloadedModel::feeder(size_t index) {
  if (!feeders_[index]) {
    auto made = std::make_unique<Feeder>();
    made->stations.resize(plan_.lanes_each);
    if (plan_.yield == Yield::kTerminals) {
      made->finisher.emplace(store_, tables_, plan_.demand.chunk_rows);
    }
    feeders_[index] = std::move(made);
  }
  return *feeders_[index];
}

OffloadedModel::Feeder::Station& OffloadedModel::station(size_t feeder_index, size_t index) {
  Feeder::Station& station = feeder(feeder_index).stations[index];
  if (station.staging != nullptr) return station;
  blaming_device([&] {
    station.lane = program_->make_lane();
    station.staging = station.lane->staging(plan_.staging);
  });
  if (station.staging == nullptr) {
    station.own = AlignedBuffer(plan_.staging);
    station.staging = station.own.data();
  }
  return station;
}

}  // namespace deepwood
