#include <algorithm>
#include <charconv>

#include "io/base/error.h"
#include "src/rows/files/answer_writer.h"
#include "src/rows/files/numbers.h"
#include "src/rows/files/output_stream.h"

namespace deepwood {
namespace {

// Spreadsheets run a cell that starts like this, even in quotes. A signed number is harmless.
bool is_formula(std::string_view text) {
  if (text.starts_with('\t') || text.starts_with('\r')) return true;
  const size_t first = text.find_first_not_of(" \t\r\n");
  if (first == text.npos) return false;
  if (text[first] == '=' || text[first] == '@') return true;
  return (text[first] == '+' || text[first] == '-') && !parse_number(text);
}

// Semicolons and tabs too: a spreadsheet may split at them, and make a formula of the rest.
bool needs_quotes(std::string_view text) {
  return std::ranges::any_of(text, [](char c) {
    return c == ',' || c == '"' || c == '\n' || c == '\r' || c == ';' || c == '\t';
  });
}

class CsvWriter final : public AnswerWriter {
 public:
  template <class Destination>
  CsvWriter(const Destination& to, AnswerShape shape, AnswerOptions options, Budget& budget)
      : out_(to, kMemory, budget), shape_(std::move(shape)), options_(std::move(options)) {}

  void write(const RowBatch& batch, const void* answers, const BadRows& bad) override {
    write_header();
    if (shape_.type == Precision::kFloat32) {
      write_rows(batch, static_cast<const float*>(answers), bad);
    } else {
      write_rows(batch, static_cast<const double*>(answers), bad);
    }
    if (!out_.is_file()) out_.flush();
  }

  bool gives_reasons() const override { return true; }

  void commit() override {
    write_header();
    out_.commit();
  }

 private:
  // Not before the first answers, so that a job that fails at once prints nothing.
  void write_header() {
    if (std::exchange(has_header_, true) || options_.omits_header) return;
    for (const std::string& name : options_.kept_names) {
      put_text(name);
      out_.put(',');
    }
    for (size_t i = 0; i < shape_.width; ++i) {
      if (i > 0) out_.put(',');
      put_name(shape_.width == 1         ? shape_.stem
               : shape_.suffixes.empty() ? fmt::format("{}_{}", shape_.stem, i)
                                         : fmt::format("{}_{}", shape_.stem, shape_.suffixes[i]));
    }
    if (options_.allows_bad_rows) {
      out_.put(',');
      put_name("reason");
    }
    out_.put('\n');
  }

  // A kept column has the first claim to its name.
  void put_name(std::string name) {
    while (std::ranges::count(options_.kept_names, name) > 0) name.insert(0, "predicted_");
    put_text(name);
  }

  template <class Number>
  void write_rows(const RowBatch& batch, const Number* answers, const BadRows& bad) {
    auto next_bad = bad.reasons().begin();
    for (size_t row = 0; row < batch.rows.count; ++row) {
      for (size_t i = 0; i < options_.kept_names.size(); ++i) {
        put_text(batch.kept[row * batch.kept_stride + i]);
        out_.put(',');
      }
      const bool is_bad = next_bad != bad.reasons().end() && next_bad->first == row;
      for (size_t i = 0; i < shape_.width; ++i) {
        if (i > 0) out_.put(',');
        if (!is_bad) put_answer(answers[row * shape_.width + i], i);
      }
      if (options_.allows_bad_rows) out_.put(',');
      if (is_bad) put_text((next_bad++)->second);
      out_.put('\n');
    }
  }

  template <class Number>
  void put_answer(Number value, size_t column) {
    if (!shape_.targets.empty()) {
      const std::string& label = shape_.targets[column].labels.at(static_cast<size_t>(value));
      return label.empty() ? out_.put("\"\"") : put_text(label);
    }
    constexpr size_t kLongest = 32;
    char* const text = out_.room(kLongest);
    out_.advance(shape_.whole_numbers
                     ? std::to_chars(text, text + kLongest, static_cast<int64_t>(value)).ptr
                     : std::to_chars(text, text + kLongest, value).ptr);
  }

  void put_text(std::string_view text) {
    const bool quoted = needs_quotes(text);
    if (quoted) out_.put('"');
    if (!options_.verbatim && is_formula(text)) out_.put('\'');
    for (size_t at = 0; quoted && (at = text.find('"')) != text.npos; text.remove_prefix(at + 1)) {
      out_.put(text.substr(0, at + 1));
      out_.put('"');
    }
    out_.put(text);
    if (quoted) out_.put('"');
  }

  OutputStream out_;
  AnswerShape shape_;
  AnswerOptions options_;
  bool has_header_ = false;
};

}  // namespace

std::unique_ptr<AnswerWriter> open_csv_answers(const std::string& path, const AnswerShape& shape,
                                               const AnswerOptions& options, Budget& budget) {
  return std::make_unique<CsvWriter>(path, shape, options, budget);
}

std::unique_ptr<AnswerWriter> open_csv_text_answers(std::string& text, const AnswerShape& shape,
                                                    const AnswerOptions& options, Budget& budget) {
  return std::make_unique<CsvWriter>(&text, shape, options, budget);
}

}  // namespace deepwood
