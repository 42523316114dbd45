#include "layout/write/container_writer.h"

#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "io/base/error.h"
#include "io/block_source.h"

namespace deepwood {

ContainerWriter::ContainerWriter(AtomicFile& file, uint32_t block_size)
    : file_(file), block_size_(block_size) {
  file_.append(Buffer(sizeof(Header)));
}

void ContainerWriter::write(Bytes bytes) {
  if (size() + bytes.size() > kMaxFileSize) {
    fail(ErrorKind::kUnsupported, "the packed model would be larger than 1 TiB");
  }
  hasher_.add(bytes);
  file_.append(bytes);
}

void ContainerWriter::add_borrowed(Bytes bytes) {
  hasher_.add(bytes);
  borrowed_ += bytes.size();
}

void ContainerWriter::pad_to(uint64_t offset) {
  static constexpr std::array<std::byte, 1024> kZeros = {};
  while (size() < offset) {
    write(Bytes(kZeros).first(std::min<uint64_t>(kZeros.size(), offset - size())));
  }
}

Ref ContainerWriter::add_unit(Bytes unit) {
  const Ref ref = make_ref(unit, size());
  write(unit);
  return ref;
}

std::vector<Ref> ContainerWriter::add_in_blocks(std::span<const Buffer> units) {
  std::multimap<uint64_t, uint64_t> gaps;  // room, offset
  uint64_t end = size();
  const auto close_block = [&] {
    const uint64_t room = -end % block_size_;
    if (room > 0) gaps.emplace(room, end);
    end += room;
  };
  close_block();

  std::vector<std::pair<uint64_t, size_t>> places;  // offset, unit
  for (size_t i = 0; i < units.size(); ++i) {
    const size_t bytes = units[i].size();
    if (const auto best = gaps.lower_bound(bytes); best != gaps.end()) {
      auto gap = gaps.extract(best);
      places.emplace_back(gap.mapped(), i);
      gap.key() -= bytes;
      gap.mapped() += bytes;
      gaps.insert(std::move(gap));
    } else {
      places.emplace_back(end, i);
      end += bytes;
      close_block();
    }
  }

  std::ranges::sort(places);
  std::vector<Ref> refs(units.size());
  for (const auto& [offset, unit] : places) {
    pad_to(offset);
    refs[unit] = add_unit(units[unit]);
  }
  return refs;
}

void ContainerWriter::add_section(SectionType type, bool required, Bytes bytes) {
  if (bytes.size() > UINT32_MAX) {
    fail(ErrorKind::kUnsupported, "the model's names and tables take more than 4 GiB");
  }
  for (const Section& model : models_) {
    if (model.type == type) pad_to(size() + (model.offset - size()) % kReadAlignment);
  }
  header_.sections.at(sections_++) = {type, required, static_cast<uint32_t>(bytes.size()), size(),
                                      checksum(bytes, size())};
  write(bytes);
}

void ContainerWriter::finish() {
  header_.file_size = size();
  header_.tail_size = std::min<uint64_t>(size() - tail_, UINT32_MAX);
  header_.id = hasher_.id();
  header_.checksum = checksum(header_);
  file_.overwrite(0, bytes_of(header_));
}

}  // namespace deepwood
