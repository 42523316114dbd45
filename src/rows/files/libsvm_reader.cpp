#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>
#include <vector>

#include "io/base/error.h"
#include "src/rows/files/formats.h"
#include "src/rows/files/numbers.h"
#include "src/rows/files/text_reader.h"
#include "src/rows/text.h"

// A row is `[label] [qid:query] index:value ... [# comment]`.
namespace deepwood {
namespace {

constexpr std::string_view kQuery = "qid:";
constexpr size_t kLeastEntryBytes = 4;  // "1:1 "

// The words of a line, up to its comment.
class Words {
 public:
  explicit Words(std::string_view line) : rest_(trimmed(line.substr(0, line.find('#')))) {}
  bool empty() const { return rest_.empty(); }
  std::string_view peek() const {
    return {rest_.begin(),
            std::ranges::find_if(rest_, [](char c) { return c == ' ' || c == '\t'; })};
  }
  std::string_view take() {
    const std::string_view word = peek();
    rest_ = trimmed(rest_.substr(word.size()));
    return word;
  }

 private:
  std::string_view rest_;
};

struct SparseLine {
  explicit SparseLine(std::string_view text) : entries(text) {
    if (entries.peek().find(':') == std::string_view::npos) label = entries.take();
    if (entries.peek().starts_with(kQuery)) query = entries.take().substr(kQuery.size());
  }

  // A number, or several with commas between them.
  bool has_sound_label() const {
    return label.find_first_not_of("0123456789+-.,eE") == label.npos || means_missing(label);
  }

  Words entries;
  std::string_view label;
  std::string_view query;
};

struct Entry {
  uint32_t index;
  double value;
};

std::optional<Entry> parse_entry(std::string_view word) {
  Entry entry{};
  const char* const end = word.data() + word.size();
  const auto [colon, error] = std::from_chars(word.data(), end, entry.index);
  if (error != std::errc() || end - colon < 2 || *colon != ':') return std::nullopt;
  const std::string_view text(colon + 1, end);
  if (parse_plain_number(text, '.', entry.value)) return entry;
  if (const std::optional<double> value = parse_number(text)) return Entry{entry.index, *value};
  return std::nullopt;
}

class LibsvmReader final : public TextReader {
 public:
  LibsvmReader(std::unique_ptr<InputWindow> input, const ReadSetting& setting)
      : TextReader(std::move(input), setting),
        columns_(setting.schema.columns.size()),
        base_(setting.options.index_base) {
    const auto& keep = setting.options.keep;
    if (!setting.options.offsets.empty() || std::ranges::any_of(keep, [](const auto& name) {
          return name != "label" && name != "qid";
        })) {
      fail(ErrorKind::kInvalidArgument,
           "{}: LibSVM has no offsets, and nothing to keep but \"label\" and \"qid\"",
           input_->name());
    }
    constexpr size_t kUsualEntries = 64;
    constexpr size_t kEntryBytes = sizeof(double) + sizeof(int32_t);
    const size_t per_row = std::min(columns_, kUsualEntries);
    // One full row more than `room` admits, since a scan passes its mark by a row.
    const size_t memory =
        setting.limits.memory - std::min(setting.limits.memory, columns_ * kEntryBytes);
    allocate(memory, per_row * kEntryBytes + sizeof(int32_t), keep.size());
    usual_entries_ = std::min<size_t>(capacity() * per_row, INT32_MAX - columns_);
    values_ = {setting.budget, usual_entries_ + columns_};
    indices_ = {setting.budget, usual_entries_ + columns_};
    starts_ = {setting.budget, capacity() + 1};
    starts_[0] = 0;
  }

 private:
  size_t select(std::span<Record> records) override {
    const auto is_comment = [](const Record& record) { return Words(record.view()).empty(); };
    return std::remove_if(records.begin(), records.end(), is_comment) - records.begin();
  }

  size_t room(size_t rows) const override {
    return (usual_entries_ - std::min<size_t>(usual_entries_, starts_[rows])) * kLeastEntryBytes;
  }

  void parse(std::span<const Record> records, size_t first, BadRows& bad) override {
    if (!base_) base_ = find_base(records);
    for (size_t i = 0, row = first; i < records.size(); ++i, ++row) {
      starts_[row + 1] = starts_[row];
      try {
        parse_row(SparseLine(records[i].view()), row);
      } catch (const Error& error) {
        bad.add(row, error.what());
      }
    }
  }

  // Only an index that fits one base and not the other settles it. Nothing, if there are no
  // entries.
  std::optional<unsigned> find_base(std::span<const Record> records) const {
    const Record* doubtful = nullptr;
    const auto shown_by = [&](const Record& record) -> std::optional<unsigned> {
      for (SparseLine line(record.view()); !line.entries.empty();) {
        const std::optional<Entry> entry = parse_entry(line.entries.take());
        if (!entry || entry->index > columns_) continue;
        if (entry->index == 0 || entry->index == columns_) return entry->index == columns_;
        if (doubtful == nullptr) doubtful = &record;
      }
      return std::nullopt;
    };
    for (const Record& record : records) {
      if (const auto base = shown_by(record)) return base;
    }
    if (doubtful == nullptr) return std::nullopt;
    const uint64_t line = doubtful->line;
    RecordScanner ahead = scanner_;
    Record record{};
    for (auto text = input_->text();;) {
      const auto found = ahead.scan(text, input_->ended(), {&record, 1});
      if (found.records == 0) break;
      if (const auto base = shown_by(record)) return base;
      text = text.subspan(found.bytes);
    }
    fail(ErrorKind::kBadRows,
         "{}, line {}: index 1 could be the model's first column or its second; give --index-base "
         "0 if XGBoost or LightGBM read the training file, or 1 if scikit-learn read one that "
         "starts at 1",
         input_->name(), line);
  }

  void parse_row(SparseLine line, size_t row) {
    std::string_view* kept = texts(row);
    for (const auto& name : setting_.options.keep)
      *kept++ = name == "qid" ? line.query : line.label;
    if (!line.has_sound_label()) {
      fail(ErrorKind::kBadRows, "{} is not a label or index:value", quoted_text(line.label));
    }
    const unsigned base = base_.value_or(0);
    entries_.clear();
    while (!line.entries.empty() && entries_.size() <= columns_) {
      const std::string_view word = line.entries.take();
      const std::optional<Entry> entry = parse_entry(word);
      if (!entry) fail(ErrorKind::kBadRows, "{} is not index:value", quoted_text(word));
      if (entry->index < base || entry->index - base >= columns_) {
        fail(ErrorKind::kBadRows,
             "index {}, but the model's columns are {} to {}; see --index-base", entry->index, base,
             columns_ - 1 + base);
      }
      entries_.push_back(*entry);
    }
    if (!std::ranges::is_sorted(entries_, {}, &Entry::index)) {
      std::ranges::sort(entries_, {}, &Entry::index);
    }
    const auto twice = std::ranges::adjacent_find(entries_, {}, &Entry::index);
    if (twice != entries_.end()) fail(ErrorKind::kBadRows, "index {} comes twice", twice->index);
    for (const Entry& entry : entries_) {
      const int32_t at = starts_[row + 1]++;
      indices_[at] = static_cast<int32_t>(entry.index - base);
      values_[at] = entry.value;
    }
  }

  RowBatch finish(size_t rows) override {
    return {.rows = {rows, SparseMatrix{.values = values_.data(),
                                        .type = ValueType::kFloat64,
                                        .indices = indices_.data(),
                                        .row_starts = starts_.data(),
                                        .entries = static_cast<size_t>(starts_[rows]),
                                        .columns = columns_}}};
  }

  size_t columns_;
  std::optional<unsigned> base_;
  size_t usual_entries_ = 0;
  std::vector<Entry> entries_;  // of one row
  ChargedArray<double> values_;
  ChargedArray<int32_t> indices_;
  ChargedArray<int32_t> starts_;
};

}  // namespace

bool looks_like_libsvm(std::span<const Record> lines) {
  for (const Record& record : lines) {
    const SparseLine line(record.view());
    if (!line.has_sound_label()) return false;
    if (!line.query.empty()) return true;
    // A label alone is a row with no entries, and says nothing.
    if (!line.entries.empty()) return parse_entry(line.entries.peek()).has_value();
  }
  return false;
}

std::unique_ptr<RowReader> open_libsvm(std::unique_ptr<InputWindow> input,
                                       const ReadSetting& setting) {
  return std::make_unique<LibsvmReader>(std::move(input), setting);
}

}  // namespace deepwood
