#include "src/query/boxes.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <optional>
#include <utility>

#include "accel/leaves.h"
#include "index/key.h"
#include "io/base/aligned_buffer.h"
#include "src/engine/cell_store.h"
#include "src/rows/column_names.h"

namespace deepwood {
namespace {

using Keys = Boxes::Interval<int64_t>;
using Numbers = Boxes::Interval<double>;

constexpr uint32_t kNoRange = UINT32_MAX;
constexpr size_t kWordRows = 64;
constexpr size_t kProbeRows = 2 * kWordRows + 1;  // both ends of each row's range, then NaN
constexpr double kEndless = std::numeric_limits<double>::infinity();
constexpr double kNoNumber = std::numeric_limits<double>::quiet_NaN();
constexpr int64_t kAbsentKey = kMissingKey<int64_t>;
constexpr Keys kAnyKey = {-kAbsentKey, kAbsentKey};
constexpr Keys kNoKey = {kAbsentKey, -kAbsentKey};

bool is_unknown(Numbers range) { return range.low == -kEndless && range.high == kEndless; }

// The file's own figure, less its tables.
size_t schema_memory(const WoodFile& file) {
  size_t bytes = file.memory_size() - file.totals().trees * sizeof(TreeEntry);
  for (const Section& section : file.header().sections) {
    if (section.type == SectionType::kDictionary) bytes -= std::min<size_t>(bytes, section.size);
  }
  return bytes;
}

}  // namespace

Boxes::Boxes(const Schema& schema, size_t capacity)
    : capacity(capacity),
      words((capacity + kWordRows - 1) / kWordRows),
      keys(schema.slots.size() * capacity, kAnyKey),
      missing_keys(schema.slots.size() * words),
      raw(schema.raw_columns.size() * capacity),
      missing_raw(schema.raw_columns.size() * words),
      bad(capacity) {}

// The model's schema, with only the slots, counters and raw columns that read the chosen columns.
struct BoxProgram::Part {
  Part(const Schema& whole, const std::function<bool(uint32_t)>& chosen, bool has_counters)
      : schema(whole) {
    const auto is_chosen = [&](const Counter& counter) {
      return has_counters && std::ranges::all_of(counter.parts, chosen, &CounterPart::column);
    };
    std::vector<uint32_t> counters_before = {0};
    for (const Counter& counter : whole.counters) {
      counters_before.push_back(counters_before.back() + (is_chosen(counter) ? 1 : 0));
    }
    std::erase_if(schema.counters, std::not_fn(is_chosen));
    schema.raw_columns.clear();
    schema.raw_transforms.clear();
    for (size_t i = 0; i < whole.raw_columns.size(); ++i) {
      if (chosen(whole.raw_columns[i]))
        add_raw(whole.raw_columns[i],
                whole.raw_transforms.empty() ? kNoTransform : whole.raw_transforms[i]);
    }
    schema.slots.clear();
    for (uint32_t number = 0; number < whole.slots.size(); ++number) {
      const Slot& slot = whole.slots[number];
      const bool counts = slot.kind == SlotKind::kCounter;
      if (counts ? !is_chosen(whole.counters[slot.source]) : !chosen(slot.source)) continue;
      slots.push_back(number);
      schema.slots.push_back(slot);
      if (counts) schema.slots.back().source = counters_before[slot.source];
    }
  }

  void add_raw(uint32_t column, uint32_t transform) {
    schema.raw_columns.push_back(column);
    schema.raw_transforms.push_back(transform);
  }

  size_t memory_size(size_t rows) const {
    return rows * (8 * slots.size() + 8 * schema.raw_columns.size() + 1);
  }

  Schema schema;
  std::vector<uint32_t> slots;  // their numbers in the model
  std::optional<FeatureProgram> program;
};

BoxProgram::BoxProgram(const Model& model, std::span<const Range> ranges)
    : whole_(model.schema()),
      memory_(model.context().budget.reserve(
          2 * (schema_memory(model.store().file) + model.features().memory_size()), "ranges")),
      range_of_(whole_.columns.size(), kNoRange) {
  for (uint32_t number = 0; number < ranges.size(); ++number) {
    const uint32_t column = ranges[number].column;
    if (column >= range_of_.size()) {
      fail(ErrorKind::kInvalidArgument, "there is no column {}: the model has {}", column,
           range_of_.size());
    }
    if (std::exchange(range_of_[column], number) != kNoRange) {
      fail(ErrorKind::kInvalidArgument, "{} has two ranges", describe_column(whole_, column));
    }
  }
  const auto has_range = [&](uint32_t column) { return range_of_[column] != kNoRange; };
  fixed_ = std::make_unique<Part>(whole_, std::not_fn(has_range), true);
  for (const Range& range : ranges) {
    if (range.relative) fixed_->add_raw(range.column, kNoTransform);
  }
  fixed_->program.emplace(fixed_->schema);

  // Rules that turn single values into missing ones would hide the keys around them.
  ranged_ = std::make_unique<Part>(whole_, has_range, false);
  InputRules& rules = ranged_->schema.input;
  rules.missing_marker = kNoNumber;
  rules.refuse_missing = rules.refuse_infinity = false;
  for (Slot& slot : ranged_->schema.slots) {
    if (slot.kind == SlotKind::kNumberOrZero) slot.kind = SlotKind::kNumber;
    monotone_.push_back(!slot.is_categorical() && is_monotone(whole_.transforms, slot.transform));
  }
  for (const uint32_t transform : ranged_->schema.raw_transforms) {
    monotone_.push_back(is_monotone(whole_.transforms, transform));
  }
  ranged_->program.emplace(ranged_->schema);
}

BoxProgram::~BoxProgram() = default;

const Schema& BoxProgram::schema() const { return fixed_->schema; }
const FeatureProgram& BoxProgram::features() const { return *fixed_->program; }

// Fills boxes, a word of rows at a time.
class BoxProgram::Filler {
 public:
  Filler(const BoxProgram& program, const FeatureProgram::Binding& binding,
         std::span<const Range> ranges, const RowOptions& options, Boxes& boxes)
      : program_(program),
        whole_(program.whole_),
        ranges_(ranges),
        options_(options),
        boxes_(boxes),
        stride_(2 * std::min(boxes.capacity, kWordRows) + 1),
        ends_(ranges.size() * stride_, kNoNumber),
        views_(whole_.columns.size()),
        probes_{stride_, Table{views_}},
        fixed_(*program.fixed_, binding, stride_ / 2),
        ranged_(*program.ranged_, bind_probes(binding), stride_) {}

  void fill(size_t first, size_t count, size_t word) {
    count_ = count;
    word_ = word;
    uint8_t* bad = &boxes_.bad[word * kWordRows];
    if (!fixed_.run(first, count, bad)) std::fill_n(bad, count, 0);
    // A counter of a ranged column belongs to neither program, and keeps kAnyKey.
    for (size_t slot = 0; slot < fixed_.part.slots.size(); ++slot) {
      put_keys(fixed_.part.slots[slot], [&](size_t row) { return point(fixed_.key(slot, row)); });
    }
    size_t own =
        fixed_.part.schema.raw_columns.size() - std::ranges::count(ranges_, true, &Range::relative);
    for (size_t range = 0; range < ranges_.size(); ++range) {
      take_ends(range, first, own, bad);
      if (ranges_[range].relative) ++own;
    }
    std::array<uint8_t, kProbeRows> ignored;
    ranged_.run(0, stride_, ignored.data());
    for (size_t slot = 0; slot < ranged_.part.slots.size(); ++slot) {
      put_keys(ranged_.part.slots[slot], [&](size_t row) { return ranged_keys(slot, row); });
    }
    put_raw();
  }

 private:
  struct Reach {
    Keys keys;
    bool missing;
  };

  // One program's results.
  struct Keyed {
    Keyed(const Part& part, const FeatureProgram::Binding& binding, size_t rows)
        : part(part),
          binding(binding),
          keys(8 * rows * part.slots.size() + 64),
          raws(rows * part.schema.raw_columns.size()),
          scratch(part.program->scratch_size(binding, rows) + 64),
          block{keys.data(), 1, rows, raws.data()} {}

    bool run(size_t first, size_t count, uint8_t* bad) {
      return part.program->run(binding, first, count, block, scratch.data(), bad);
    }
    int64_t key(size_t slot, size_t row) const {
      const size_t at = slot * block.slot_stride + row;
      if (part.schema.keys == Precision::kFloat64) return static_cast<int64_t*>(block.keys)[at];
      const int32_t narrow = static_cast<int32_t*>(block.keys)[at];
      return narrow == kMissingKey<int32_t> ? kAbsentKey : narrow;
    }
    double raw(size_t index, size_t row) const {
      return raws[row * part.schema.raw_columns.size() + index];
    }

    const Part& part;
    const FeatureProgram::Binding& binding;
    AlignedBuffer keys;
    std::vector<double> raws;
    AlignedBuffer scratch;
    KeyBlock block;
  };

  const FeatureProgram::Binding& bind_probes(const FeatureProgram::Binding& rows) {
    for (size_t range = 0; range < ranges_.size(); ++range) {
      ColumnView& view = views_[ranges_[range].column];
      view.data = &ends_[range * stride_];
      view.stride = sizeof(double);
      view.holds_codes = true;
    }
    probe_binding_ = program_.ranged_->program->bind(probes_, lenient_);
    program_.ranged_->program->type_like(probe_binding_, rows);
    return probe_binding_;
  }

  double rounded(double value) const {
    return whole_.keys == Precision::kFloat32 ? static_cast<float>(value) : value;
  }

  const char* fault_of(Numbers range, uint32_t column) const {
    if (whole_.columns[column].coding != Coding::kNumber && !is_unknown(range)) {
      return "categories have no order, so they take no range; they can only be unknown";
    }
    if (std::isnan(range.low) != std::isnan(range.high)) return "one end of its range is missing";
    return range.low > range.high ? "its range ends below its start" : nullptr;
  }

  void take_ends(size_t number, size_t first, size_t own, uint8_t* bad) {
    const Range& range = ranges_[number];
    const double marker = rounded(whole_.input.missing_marker);
    for (size_t row = 0; row < count_; ++row) {
      Numbers ends = {range.low[first + row], range.high[first + row]};
      if (const char* fault = fault_of(ends, range.column); fault != nullptr && bad[row] == 0) {
        const std::string reason = describe_column(whole_, range.column) + ": " + fault;
        if (!options_.on_bad_row) throw BadRow(first + row, reason);
        options_.on_bad_row(first + row, reason);
        bad[row] = 1;
      }
      const auto shift = [&](double& end) {
        if (std::isfinite(end) || std::isnan(fixed_.raw(own, row))) end += fixed_.raw(own, row);
      };
      if (range.relative && !is_unknown(ends)) shift(ends.low), shift(ends.high);
      if (rounded(ends.low) == marker && rounded(ends.high) == marker)
        ends = {kNoNumber, kNoNumber};
      ends_[number * stride_ + 2 * row] = ends.low;
      ends_[number * stride_ + 2 * row + 1] = ends.high;
    }
  }

  Numbers ends_of(uint32_t column, size_t row) const {
    const double* ends = &ends_[program_.range_of_[column] * stride_ + 2 * row];
    return {ends[0], ends[1]};
  }

  bool may_be_missing(Numbers ends) const {
    const double marker = rounded(whole_.input.missing_marker);
    return std::isnan(ends.low) || is_unknown(ends) ||
           (rounded(ends.low) <= marker && marker <= rounded(ends.high));
  }

  static Reach point(int64_t key) {
    return key == kAbsentKey ? Reach{kNoKey, true} : Reach{{key, key}, false};
  }

  static Reach join(Reach a, Reach b) {
    return {{std::min(a.keys.low, b.keys.low), std::max(a.keys.high, b.keys.high)},
            a.missing || b.missing};
  }

  Reach ranged_keys(size_t number, size_t row) const {
    const Slot& slot = whole_.slots[ranged_.part.slots[number]];
    const Numbers ends = ends_of(slot.source, row);
    Reach reach =
        join(point(ranged_.key(number, 2 * row)), point(ranged_.key(number, 2 * row + 1)));
    if (ends.low < ends.high &&
        (reach.missing || is_unknown(ends) || !program_.monotone_[number])) {
      return {kAnyKey, true};
    }
    if (may_be_missing(ends)) reach = join(reach, point(ranged_.key(number, stride_ - 1)));
    if (slot.kind != SlotKind::kNumberOrZero) return reach;
    const int64_t tiny = with_real(whole_.keys, [&]<class Real>(Real) -> int64_t {
      return to_key(static_cast<Real>(whole_.input.tiny));
    });
    if (reach.keys.low >= -tiny && reach.keys.high <= tiny) return point(kAbsentKey);
    return {reach.keys, reach.missing || (reach.keys.low <= tiny && reach.keys.high >= -tiny)};
  }

  template <class ReachOf>
  void put_keys(size_t slot, const ReachOf& reach_of) {
    Keys* keys = &boxes_.keys[slot * boxes_.capacity + word_ * kWordRows];
    uint64_t missing = 0;
    for (size_t row = 0; row < count_; ++row) {
      const Reach reach = reach_of(row);
      keys[row] = reach.keys;
      missing |= uint64_t{reach.missing} << row;
    }
    boxes_.missing_keys[slot * boxes_.words + word_] = missing;
  }

  void put_raw() {
    size_t fixed = 0;
    size_t ranged = 0;
    for (size_t index = 0; index < whole_.raw_columns.size(); ++index) {
      const uint32_t column = whole_.raw_columns[index];
      const bool has_range = program_.range_of_[column] != kNoRange;
      uint64_t missing = 0;
      for (size_t row = 0; row < count_; ++row) {
        Numbers& hull = boxes_.raw[index * boxes_.capacity + word_ * kWordRows + row];
        hull = {kEndless, -kEndless};
        bool absent = false;
        const auto include = [&](double value) {
          absent |= std::isnan(value);
          hull = {std::min(hull.low, value), std::max(hull.high, value)};
        };
        include(has_range ? ranged_.raw(ranged, 2 * row) : fixed_.raw(fixed, row));
        if (has_range) {
          const Numbers ends = ends_of(column, row);
          include(ranged_.raw(ranged, 2 * row + 1));
          if (ends.low < ends.high && (absent || is_unknown(ends) ||
                                       !program_.monotone_[ranged_.part.slots.size() + ranged])) {
            for (const double value : {-kEndless, kEndless, kNoNumber}) include(value);
          }
          if (may_be_missing(ends)) include(ranged_.raw(ranged, stride_ - 1));
        }
        missing |= uint64_t{absent} << row;
      }
      boxes_.missing_raw[index * boxes_.words + word_] = missing;
      ++(has_range ? ranged : fixed);
    }
  }

  const BoxProgram& program_;
  const Schema& whole_;
  std::span<const Range> ranges_;
  const RowOptions& options_;
  Boxes& boxes_;
  size_t stride_;             // of `ends_`
  std::vector<double> ends_;  // range after range
  std::vector<ColumnView> views_;
  Rows probes_;
  RowOptions lenient_{{}, [](size_t, std::string_view) {}};
  FeatureProgram::Binding probe_binding_;
  Keyed fixed_;
  Keyed ranged_;
  size_t count_ = 0;
  size_t word_ = 0;
};

size_t BoxProgram::memory_size(const FeatureProgram::Binding& binding, size_t capacity) const {
  const size_t rows = std::min(capacity, kWordRows);
  const size_t probes = 2 * rows + 1;
  const size_t ranges = range_of_.size() - std::ranges::count(range_of_, kNoRange);
  const size_t values = whole_.slots.size() + whole_.raw_columns.size();
  return values * (capacity * 16 + capacity / 8 + 8) + capacity + fixed_->memory_size(rows) +
         features().scratch_size(binding, rows) + 2 * ranged_->memory_size(probes) +
         ranges * probes * 16 + range_of_.size() * 2 * sizeof(ColumnView);
}

void BoxProgram::fill(const FeatureProgram::Binding& binding, std::span<const Range> ranges,
                      const RowOptions& options, size_t first, size_t count, Boxes& boxes) const {
  Filler filler(*this, binding, ranges, options, boxes);
  for (size_t done = 0; done < count; done += kWordRows) {
    filler.fill(first + done, std::min(kWordRows, count - done), done / kWordRows);
  }
}

}  // namespace deepwood
