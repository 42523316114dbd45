#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "io/atomic_file.h"
#include "io/base/aligned_buffer.h"
#include "io/base/budget.h"
#include "io/block_source.h"
#include "layout/format/bytes.h"

namespace deepwood {

// A priority queue of records, however many: an external sort that takes more records while it is
// drained. What its memory does not hold goes in sorted runs to a nameless file. One thread at a
// time.
class SpillQueue {
 public:
  using Key = std::array<uint64_t, 3>;
  static constexpr size_t kLeastMemory = size_t{512} << 10;

  // The file is made beside `path`. Only the record that was last popped is held beyond `memory`.
  SpillQueue(std::string path, Reservation memory);
  ~SpillQueue();

  // The record is the parts, end to end.
  void push(const Key& key, std::initializer_list<Bytes> parts);
  // Takes a record with the least key.
  std::optional<Key> pop(Buffer& record);

 private:
  struct Head {
    Key key;
    uint32_t size;
    uint32_t position;  // in the arena

    bool operator>(const Head& other) const { return key > other.key; }
  };
  struct Run {
    Head head;      // of its next record
    uint64_t next;  // the first byte that has not been taken
    uint64_t end;
    uint64_t buffered_from = 0;
    uint64_t buffered_to = 0;
    AlignedBuffer buffer;

    bool operator>(const Run& other) const { return head > other.head; }
  };

  std::span<Head> heap() const;
  void spill(const Head* oversize, std::initializer_list<Bytes> parts);
  void open_run(uint64_t begin);
  void read(Run& run, std::span<std::byte> into);
  Key pop_run(std::vector<Run>& runs, Buffer& record);
  void merge_shorter_runs();

  std::string path_;
  Reservation memory_;
  size_t most_runs_;
  // Records fill it from the front, and the heap of their heads from the back.
  AlignedBuffer arena_;
  size_t filled_ = 0;
  size_t heads_ = 0;
  std::vector<Run> runs_;  // a heap
  std::optional<AtomicFile> file_;
  std::unique_ptr<BlockSource> source_;
};

}  // namespace deepwood
