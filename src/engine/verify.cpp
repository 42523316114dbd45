#include "src/engine/verify.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "accel/leaves.h"
#include "layout/read/tree_reader.h"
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

template <class Key>
void replay(const CellStore& store, const Probe& probe) {
  const Schema& schema = store.file.schema();
  const std::span<const TreeEntry> trees = store.file.tables().trees;
  const Descent::Size size{.trees = 64, .staging = 16 * UnitReader::least_staging(store.file)};
  const size_t bytes = Descent::memory_size(store.file, size);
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
  for (size_t first = 0; first < trees.size(); first += size.trees) {
    const auto group = trees.subspan(first, std::min(size.trees, trees.size() - first));
    descent.run(group, {keys.data(), keys.size(), 1, raw.data()}, 1);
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
  store.file.tables();
  store.file.check_id([&](double done) { progress(kHashShare * done); });
  check_trees(store, [&](double done) { progress(kHashShare + (1 - kHashShare) * done); });
  Reservation memory;
  for (const Probe& probe : store.file.read_probes(memory)) {
    (store.file.schema().keys == Precision::kFloat32 ? replay<int32_t> : replay<int64_t>)(store,
                                                                                          probe);
  }
}

}  // namespace deepwood
