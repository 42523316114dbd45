#include "src/rows/decode.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "io/base/error.h"
#include "src/rows/cells.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

void decode_text(const Decoding& column, size_t first, size_t count, double* out) {
  with_texts(column.view, [&](auto text_of) {
    for (size_t i = 0; i < count; ++i) {
      std::optional<std::string_view> text;
      if (is_valid(column.view, first + i)) text = text_of(first + i);
      out[i] = text ? column.coder.from_text(*text) : kMissingValue;
    }
  });
}

void look_numbers_up(const Decoding& column, size_t first, size_t count, double* out) {
  const ColumnView& view = column.view;
  const Coding coding = column.coder.coding();
  const bool by_text = coding == Coding::kNames || coding == Coding::kHash;
  read_numbers(view, first, count, coding == Coding::kNumber && column.integers_as_float, out);
  for (size_t i = 0; i < count; ++i) {
    // A double spells neither a boolean nor a long integer as the cell does.
    const bool spell = by_text && (view.type == ValueType::kBit ||
                                   (is_integer(view.type) && std::abs(out[i]) >= 0x1p53));
    out[i] = spell ? column.coder.from_text(cell_text(view, first + i))
                   : column.coder.from_number(out[i]);
  }
}

void decode_positions(const Decoding& column, size_t first, size_t count, double* out) {
  const ColumnView& view = column.view;
  const Decoding entries{column.coder, *view.dictionary, column.integers_as_float};
  const std::span<const double> decoded = column.dictionary;
  std::array<int64_t, 256> positions;
  for (size_t done = 0; done < count; done += positions.size()) {
    const size_t rows = std::min(positions.size(), count - done);
    read_positions(view, first + done, rows, positions.data());
    for (size_t i = 0; i < rows; ++i) {
      const auto position = static_cast<uint64_t>(positions[i]);
      double& value = out[done + i];
      if (position < decoded.size()) [[likely]] {
        value = decoded[position];
      } else if (position >= view.dictionary_size) {
        value = positions[i] < 0 ? kMissingValue : flawed(Flaw::kBadPosition);
      } else if (view.holds_codes) {
        value = static_cast<double>(position);
      } else {
        entries.look_up(position, 1, &value);
      }
    }
  }
  mark_invalid(view, first, count, kMissingValue, out);
}

}  // namespace

bool Decoding::is_plain() const {
  if (view.dictionary != nullptr || is_text(view.type)) return false;
  return coder.coding() == Coding::kNumber || (view.holds_codes && coder.coding() != Coding::kHash);
}

void Decoding::decode(size_t first, size_t count, double* out) const {
  if (view.dictionary != nullptr) return decode_positions(*this, first, count, out);
  if (!is_plain()) return look_up(first, count, out);
  read_numbers(view, first, count, integers_as_float, out);
  mark_invalid(view, first, count, kMissingValue, out);
}

void Decoding::look_up(size_t first, size_t count, double* out) const {
  if (is_text(view.type)) return decode_text(*this, first, count, out);
  look_numbers_up(*this, first, count, out);
  mark_invalid(view, first, count, kMissingValue, out);
}

std::string Decoding::explain(Flaw flaw, size_t row) const {
  if (flaw == Flaw::kMissing) {
    return "a category is missing; CatBoost takes none, so fill it in as was done for training";
  }
  if (flaw == Flaw::kUnseenMissing) {
    return "a category is missing, as none was in training; set `unknown` to `missing` to accept "
           "it";
  }
  if (flaw == Flaw::kBadPosition) {
    return fmt::format("its position is outside its dictionary of {}", view.dictionary_size);
  }
  const std::string cell = quoted_text(cell_text(view, row));
  if (flaw == Flaw::kNotNumber) return cell + " is not a number";
  if (flaw == Flaw::kNotHashable) return cell + " is no category: those are text or integers";
  return cell + " is a category that training never saw; set `unknown` to `missing` to accept it";
}

}  // namespace deepwood
