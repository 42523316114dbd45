// Any bytes, as a .wood file. Its checksums are first made right, as an attacker would make them,
// so that the checks of structure behind them are what is tested.
#include <cstddef>
#include <cstring>

#include "io/memory_source.h"
#include "layout/format/box_page.h"
#include "layout/format/cell.h"
#include "layout/format/checksum.h"
#include "tests/fuzz/harness.h"

namespace deepwood {
namespace {

class Sealer {
 public:
  explicit Sealer(std::span<std::byte> file) : file_(file) {}

  void seal() {
    if (file_.size() < sizeof(Header)) return;
    auto header = get<Header>(0);
    for (const Section& section : header.sections) {
      if (section.type == SectionType::kTotals)
        compressed_ = get<Totals>(section.offset).compressed;
    }
    for (Section& section : header.sections) {
      if (!holds(section.offset, section.size)) continue;
      if (section.type == SectionType::kDirectory) {
        seal_refs(section.offset, section.size / sizeof(Ref), sizeof(Ref), Unit::kPage);
      }
      if (section.type == SectionType::kIndex) {  // its pages, like notes, are sealed whole
        seal_refs(section.offset, section.size / sizeof(PageEntry), sizeof(PageEntry),
                  Unit::kNotes);
      }
      section.checksum = checksum(file_.subspan(section.offset, section.size), section.offset);
    }
    FileHasher hasher;
    hasher.add(file_.subspan(sizeof(Header)));
    header.id = hasher.id();
    header.file_size = file_.size();
    header.checksum = checksum(header);
    put(0, header);
  }

 private:
  enum class Unit : uint8_t { kPage, kCell, kNotes };

  bool holds(uint64_t offset, uint64_t size) const {
    return offset <= file_.size() && size <= file_.size() - offset;
  }

  template <class Record>
  Record get(uint64_t offset) const {
    return holds(offset, sizeof(Record)) ? load<Record>(file_.data() + offset) : Record();
  }

  template <class Record>
  void put(uint64_t offset, const Record& record) {
    if (holds(offset, sizeof record)) std::memcpy(file_.data() + offset, &record, sizeof record);
  }

  // A unit's checksum covers its pointers, so what they lead to is sealed first.
  void seal_refs(uint64_t first, size_t count, size_t stride, Unit unit) {
    for (size_t i = 0; i < count && visits_left_ > 0; ++i) {
      --visits_left_;
      const auto ref = get<Ref>(first + i * stride);
      if (!holds(ref.offset(), ref.size())) continue;
      if (unit == Unit::kPage) {
        seal_refs(ref.offset(), ref.size() / sizeof(TreeEntry), sizeof(TreeEntry), Unit::kCell);
      } else if (unit == Unit::kCell && !compressed_) {
        const auto cell = get<CellHeader>(ref.offset());
        const size_t exits =
            cell.fixed_size() - size_t{cell.set_words} * 4 - cell.exits * sizeof(Ref);
        seal_refs(ref.offset(), 1, 0, Unit::kNotes);
        seal_refs(ref.offset() + exits, cell.exits, sizeof(Ref), Unit::kCell);
      }
      put(first + i * stride, make_ref(file_.subspan(ref.offset(), ref.size()), ref.offset()));
    }
  }

  std::span<std::byte> file_;
  bool compressed_ = false;
  int visits_left_ = 1000;  // the pointers may form a cycle
};

template <class Action>
void unless_refused(Action action) {
  try {
    action();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kIo) throw;
  }
}

}  // namespace
}  // namespace deepwood

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace deepwood;
  const auto input = std::as_bytes(std::span(data, size));
  std::vector<std::byte> file(input.begin(), input.end());
  Sealer(file).seal();
  unless_refused([&] {
    const Model model(fuzz::make_context(), open_memory_source(file, "input"));
    unless_refused([&] { fuzz::exercise(model); });
    unless_refused([&] { model.summary(); });
    model.verify();
  });
  return 0;
}
