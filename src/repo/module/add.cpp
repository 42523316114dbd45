#include <algorithm>
#include <ctime>

#include "io/read_range.h"
#include "src/repo/module/assembler.h"
#include "src/repo/module/operations.h"
#include "src/repo/module/volume_writer.h"

namespace deepwood::repo {
namespace {

// A version whose bytes are on the disk and have been read back, and what the catalogue must learn.
struct Staged {
  Version version;
  Batch batch;
};

Header header_of(const VersionFacts& facts) { return load<Header>(facts.header.data()); }

void check_bytes(const Store& store, std::unique_ptr<BlockSource> source) {
  WoodFile(std::move(source), store.budget()).check_id([&](double) { store.access().poll(); });
}

// The same file, or what was assembled from the same model, serves again.
std::optional<Staged> stage_again(const Store& store, const Inventory& model) {
  std::optional<Version> same;
  store.catalogue().scan(kVersionKeys, [&](std::string_view, std::string_view value) {
    auto version = from_value<Version>(value);
    const VersionFacts& facts = version.head;
    if (facts.hash != model.hash() || (same && same->head.is_verbatim != 0)) return;
    if (facts.is_verbatim == 0 || header_of(facts).id == model.file().header().id) {
      same = std::move(version);
    }
  });
  if (!same) return std::nullopt;
  VersionFacts& facts = same->head;
  check_bytes(store, store.open(store.path(), facts.size, facts.header, store.locate(same->items)));
  facts.added_bytes = facts.new_trees = 0;
  return Staged{std::move(*same), {}};
}

// `own` is a header, and then the bytes of a file from `own_offset`, or else the whole file.
std::vector<Splice> store_pages(const Store& store, BlockSource& own, uint64_t own_offset,
                                std::span<const Splice> repeats, VolumeWriter& volume) {
  const Reservation staging = store.budget().reserve(kRangeStaging, "storing a model");
  const uint64_t left_out = own_offset == 0 ? 0 : own_offset - sizeof(Header);
  std::vector<Splice> splices;
  uint64_t at = own_offset;
  const auto append_to = [&](uint64_t end) {
    if (end <= at) return;
    splices.push_back(volume.append(own, at - left_out, end - at, store.access().poll));
    splices.back().offset = at;
  };
  for (const Splice& repeat : repeats) {
    append_to(repeat.offset);
    splices.push_back(repeat);
    at = repeat.offset + repeat.size;
  }
  append_to(own.size() + left_out);
  return splices;
}

Staged stage_pack(const Store& store, const Inventory& model, bool borrows) {
  const auto& poll = store.access().poll;
  AtomicFile scratch(store.path() + "/assembly");  // never committed
  const std::optional<Assembly> assembly = assemble(store, model, borrows, scratch);
  const auto assembled = assembly ? store.open_file(scratch.readable_path()) : nullptr;
  BlockSource& own = assembly ? *assembled : model.file().source();
  const uint64_t own_offset = assembly ? assembly->own_offset : 0;

  Counters counters = store.counters();
  const uint64_t number = ++counters.packs;
  VolumeWriter volume(store.path(), counters.volume, own.size());
  counters.volume = volume.volume();
  const std::vector<Splice> stored = store_pages(
      store, own, own_offset, assembly ? assembly->repeats : std::vector<Splice>(), volume);

  Staged staged;
  VersionFacts& facts = staged.version.head;
  std::ranges::copy(read_range(own, 0, sizeof(Header)), facts.header.begin());
  facts.hash = model.hash();
  facts.size = header_of(facts).file_size;
  facts.added_bytes = volume.appended();
  facts.trees = model.keys().size();
  facts.is_verbatim = assembly ? 0 : 1;
  std::vector<Loan>& loans = staged.version.items;
  if (assembly) loans = assembly->loans;
  std::vector<Splice> splices = store.locate(loans);
  splices.insert(splices.end(), stored.begin(), stored.end());
  loans.push_back({own_offset, number, Pages::holding(own_offset, facts.size - own_offset)});

  auto source = store.open(store.path(), facts.size, facts.header, std::move(splices));
  std::optional<Inventory> read_back;
  if (!assembly) {
    check_bytes(store, std::move(source));
  } else if (read_back.emplace(std::move(source), store.budget(), poll).hash() != model.hash()) {
    fail(ErrorKind::kDamaged, "{} is damaged: a stored tree does not have its hash", store.path());
  }
  volume.keep();

  const Inventory& result = read_back ? *read_back : model;
  for (size_t tree = 0; tree < facts.trees; ++tree) {
    if (assembly && assembly->is_borrowed[tree]) continue;
    StoredTree place = result.places()[tree];
    place.pack = number;
    staged.batch.emplace_back(result.keys()[tree], to_value(place));
    ++facts.new_trees;
  }
  const WoodFile& file = result.file();
  const PackFacts pack{assembly ? assembly->own_totals : file.totals(),
                       file.section(SectionType::kSchema), file.section(SectionType::kDictionary)};
  staged.batch.emplace_back(pack_key(number), to_value(Pack{pack, stored}));
  staged.batch.emplace_back(kCountersKey, to_value(counters));
  return staged;
}

Staged stage(const Store& store, const Inventory& model, bool shares) {
  if (!shares) return stage_pack(store, model, false);
  try {
    if (std::optional<Staged> staged = stage_again(store, model)) return std::move(*staged);
    return stage_pack(store, model, true);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::kDamaged) throw;
    store.access().on_notice(fmt::format(
        "{}; so this version shares no tree. Run `deepwood repo verify`", error.what()));
  }
  return stage_pack(store, model, false);
}

}  // namespace

VersionFacts add_version(const Access& access, const Addition& addition,
                         std::unique_ptr<BlockSource> source) {
  const std::string& name = addition.name;
  if (parse_selector(name).name != name) {
    fail(ErrorKind::kInvalidArgument,
         "a new version is given the next number, so {} should be a name alone", name);
  }
  std::vector<Selector> tags = {{name}};
  for (const std::string& tag : addition.tags) tags.push_back(tag_selector(name, tag));

  Budget budget(memory_of(access));
  const Inventory model(std::move(source), budget, access.poll);
  Store store(access, RepositoryLock::Purpose::kCreate, budget);
  const uint64_t number = store.find<uint64_t>(key_of(kModelKeys, name)).value_or(0) + 1;
  const Selector selector{name, std::to_string(number)};

  auto [version, batch] = stage(store, model, addition.shares);
  version.head.number = number;
  version.head.created = std::time(nullptr);
  batch.emplace_back(key_of(kModelKeys, name), to_value(number));
  batch.emplace_back(key_of(selector), to_value(version));
  for (const Selector& tag : tags) batch.emplace_back(key_of(tag), to_value(number));
  tags.push_back(selector);
  store.commit(std::move(batch), tags);
  return version.head;
}

}  // namespace deepwood::repo
