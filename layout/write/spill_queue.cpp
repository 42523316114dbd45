#include "layout/write/spill_queue.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "io/file_source.h"

namespace deepwood {
namespace {

constexpr size_t kRunBuffer = size_t{16} << 10;

}  // namespace

// A quarter of the memory buffers the runs.
SpillQueue::SpillQueue(std::string path, Reservation memory)
    : path_(std::move(path)),
      memory_(std::move(memory)),
      most_runs_(memory_.size() / 4 / kRunBuffer),
      arena_(AlignedBuffer::mapped(
          align_down(std::min<size_t>(memory_.size() / 4 * 3, UINT32_MAX), kReadAlignment))) {}

SpillQueue::~SpillQueue() = default;

std::span<SpillQueue::Head> SpillQueue::heap() const {
  return {reinterpret_cast<Head*>(arena_.data() + arena_.size()) - heads_, heads_};
}

void SpillQueue::push(const Key& key, std::initializer_list<Bytes> parts) {
  Head head{key, 0, static_cast<uint32_t>(filled_)};
  for (const Bytes part : parts) head.size += part.size();
  if (filled_ + head.size + (heads_ + 1) * sizeof(Head) > arena_.size()) return spill(&head, parts);
  for (const Bytes part : parts) {
    std::ranges::copy(part, arena_.data() + std::exchange(filled_, filled_ + part.size()));
  }
  ++heads_;
  heap().front() = head;
  std::push_heap(heap().rbegin(), heap().rend(), std::greater());
}

// Writes the arena, and the record that it had no room for, as one run.
void SpillQueue::spill(const Head* oversize, std::initializer_list<Bytes> parts) {
  if (!file_) file_.emplace(path_);
  const uint64_t begin = file_->size();
  const auto write_up_to = [&](const Key* bound) {
    if (oversize == nullptr || (bound != nullptr && oversize->key > *bound)) return;
    file_->append(bytes_of(*std::exchange(oversize, nullptr)));
    for (const Bytes part : parts) file_->append(part);
  };
  std::sort(heap().rbegin(), heap().rend(), std::greater());
  for (const Head& head : heap()) {
    write_up_to(&head.key);
    file_->append(bytes_of(head));
    file_->append(arena_.span().subspan(head.position, head.size));
  }
  write_up_to(nullptr);
  filled_ = heads_ = 0;
  open_run(begin);
  if (runs_.size() >= most_runs_) merge_shorter_runs();
}

void SpillQueue::open_run(uint64_t begin) {
  source_ = open_file_source(file_->readable_path(), IoMode::kBuffered, make_ring_pool());
  Run run{{}, begin, file_->size(), 0, 0, AlignedBuffer(kRunBuffer, kReadAlignment)};
  read(run, std::as_writable_bytes(std::span(&run.head, 1)));
  runs_.push_back(std::move(run));
  std::push_heap(runs_.begin(), runs_.end(), std::greater());
}

void SpillQueue::read(Run& run, std::span<std::byte> into) {
  while (!into.empty()) {
    if (run.next >= run.buffered_to) {
      run.buffered_from = align_down(run.next, kReadAlignment);
      run.buffered_to = std::min(run.buffered_from + kRunBuffer, run.end);
      const size_t size = align_up(run.buffered_to - run.buffered_from, kReadAlignment);
      const std::unique_ptr<ReadQueue> queue = source_->open_queue();
      queue->submit(std::array{Read{run.buffered_from, run.buffer.span().first(size), 0}});
      queue->wait();
    }
    const size_t size = std::min(into.size(), run.buffered_to - run.next);
    std::memcpy(into.data(), run.buffer.data() + (run.next - run.buffered_from), size);
    run.next += size;
    into = into.subspan(size);
  }
}

SpillQueue::Key SpillQueue::pop_run(std::vector<Run>& runs, Buffer& record) {
  std::pop_heap(runs.begin(), runs.end(), std::greater());
  Run& run = runs.back();
  const Key key = run.head.key;
  record.resize(run.head.size);
  read(run, record);
  if (run.next == run.end) {
    runs.pop_back();
  } else {
    read(run, std::as_writable_bytes(std::span(&run.head, 1)));
    std::push_heap(runs.begin(), runs.end(), std::greater());
  }
  return key;
}

// Merging only runs of like length copies each record a logarithmic number of times.
void SpillQueue::merge_shorter_runs() {
  const auto length = [](const Run& run) { return run.end - run.next; };
  std::ranges::sort(runs_, std::greater(), length);
  std::vector<Run> shorter;
  for (uint64_t total = 0; !runs_.empty() && (shorter.size() < 2 || length(runs_.back()) <= total);
       runs_.pop_back()) {
    total += length(shorter.emplace_back(std::move(runs_.back())));
  }
  std::make_heap(runs_.begin(), runs_.end(), std::greater());
  std::make_heap(shorter.begin(), shorter.end(), std::greater());
  const uint64_t begin = file_->size();
  for (Buffer record; !shorter.empty(); file_->append(record)) {
    file_->append(bytes_of(shorter.front().head));
    pop_run(shorter, record);
  }
  open_run(begin);
}

std::optional<SpillQueue::Key> SpillQueue::pop(Buffer& record) {
  if (!runs_.empty() && (heads_ == 0 || heap().back() > runs_.front().head)) {
    return pop_run(runs_, record);
  }
  if (heads_ == 0) return std::nullopt;
  std::pop_heap(heap().rbegin(), heap().rend(), std::greater());
  const Head head = heap().front();
  record.assign(arena_.data() + head.position, arena_.data() + head.position + head.size);
  if (--heads_ == 0) filled_ = 0;
  return head.key;
}

}  // namespace deepwood
