#include "src/engine/verify.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

#include "accel/leaves.h"
#include "layout/read/tree_reader.h"
#include "src/engine/box_locator.h"
#include "src/engine/descent.h"
#include "src/engine/scoring.h"

namespace deepwood {
namespace {

#ifdef DEEPWOOD_EMBEDDED
// Notes need zstd. The file's hash still covers their bytes.
constexpr Notes kVerifiedNotes = Notes::kSkip;
#else
constexpr Notes kVerifiedNotes = Notes::kRead;
#endif

void check_trees(const CellStore& store, const std::function<void(double)>& progress) {
  const size_t bytes = memory_to_read_trees(store.file, kVerifiedNotes);
  const Reservation memory = store.context.budget.reserve_working(bytes, bytes, "verifying a tree");
  double done = 0;
  read_trees(store.file, kVerifiedNotes,
             [&](const Tree&) { progress(++done / store.file.totals().trees); });
}

void check_pages(const CellStore& store, const BoxIndex& index) {
  constexpr size_t kPagesAtOnce = 256;
  const size_t least = UnitReader::least_staging(store.file);
  const size_t overhead = UnitReader::overhead(store.file, false) + kPagesAtOnce * sizeof(Extent);
  const Reservation memory = store.context.budget.reserve_working(
      overhead + least, overhead + least + 2 * kPagesAtOnce * kBoxPageSize, "verifying the index");
  UnitReader units(store.file, memory.size() - overhead);
  for (size_t page = 0; page < index.pages.size(); ++page) {
    units.want(index.pages[page], page);
    if ((page + 1) % kPagesAtOnce != 0 && page + 1 < index.pages.size()) continue;
    units.fetch([&](uint32_t i, Bytes bytes) {
      index.check_page(index.pages[i], bytes, store.file.totals());
    });
  }
}

// Through the index, if there is one.
template <class Key>
void replay(const CellStore& store, const Probe& probe, const BoxIndex* index) {
  const Schema& schema = store.file.schema();
  const std::span<const TreeEntry> trees = store.file.tables().trees;
  const Descent::Size size{.trees = 64, .staging = 16 * UnitReader::least_staging(store.file)};
  const size_t bytes =
      Descent::memory_size(store.file, size) + (index ? BoxLocator::memory_size(store.file) : 0);
  const Reservation memory =
      store.context.budget.reserve_working(bytes, bytes, "verifying answers");

  std::vector<Key> keys;
  for (const int64_t key : probe.keys) {
    keys.push_back(key == kMissingKey<int64_t> ? kMissingKey<Key> : static_cast<Key>(key));
  }
  std::vector<double> raw = probe.raw;
  const AlignedBuffer buffer(probe.sums.size() * sizeof(double));
  std::ranges::fill(buffer.span(), std::byte{0});
  const Sums sums{buffer.data(), sizeof(double)};
  const Destinations destinations(schema);
  Descent descent(store, size, false);
  const KeyBlock row{keys.data(), keys.size(), 1, raw.data()};
  std::optional<BoxLocator> locator;
  std::span<const Ref> starts;
  if (index != nullptr) starts = locator.emplace(store, *index).locate(row, descent.units());
  for (size_t first = 0; first < trees.size(); first += size.trees) {
    const auto group = trees.subspan(first, std::min(size.trees, trees.size() - first));
    index ? descent.run_from(group, row, starts.subspan(first)) : descent.run(group, row, 1);
    for (size_t t = 0; t < group.size(); ++t) {
      add_results(descent.results(t), destinations.of(group[t].role()), 1, sums);
    }
  }

  size_t sum = 0;
  for (const Forest& forest : schema.forests) {
    for (const size_t end = sum + forest.base.size(); sum < end; ++sum) {
      const double found = with_real(
          forest.sum, [&]<class Real>(Real) -> double { return *sums.column<Real>(sum); });
      if (found != probe.sums[sum] && !(std::isnan(found) && std::isnan(probe.sums[sum]))) {
        fail(ErrorKind::kDamaged, "a stored answer is {}, but the trees give {}", probe.sums[sum],
             found);
      }
    }
  }
}

}  // namespace

void verify_file(const CellStore& store, const std::function<void(double)>& progress) {
  constexpr double kHashShare = 0.2;
  store.file.forget();
  store.file.tables();
  store.file.check_id([&](double done) { progress(kHashShare * done); });
  check_trees(store, [&](double done) { progress(kHashShare + (1 - kHashShare) * done); });
  store.file.read_comparison();
  Reservation index_memory;
  std::optional<BoxIndex> index;
  if (store.file.totals().layout == Layout::kTrex) {
    store.context.budget.grow(index_memory, BoxIndex::memory_size(store.file), "the box index");
    check_pages(store, index.emplace(store.file));
  }
  const auto replay_row =
      store.file.schema().keys == Precision::kFloat32 ? replay<int32_t> : replay<int64_t>;
  Reservation memory;
  for (const Probe& probe : store.file.read_probes(memory)) {
    replay_row(store, probe, nullptr);
    if (index) replay_row(store, probe, &*index);
  }
}

}  // namespace deepwood
