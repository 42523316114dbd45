#include <algorithm>
#include <array>
#include <charconv>
#include <limits>

#include "io/base/error.h"
#include "src/rows/files/answer_writer.h"
#include "src/rows/files/npy_header.h"
#include "src/rows/files/numbers.h"
#include "src/rows/files/output_stream.h"
#include "src/rows/files/printable.h"
#include "src/rows/text.h"

namespace deepwood {
namespace {

template <class T>
std::string bytes_of(T value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

// Labels as the elements of one array.
struct LabelCoding {
  std::string type;
  size_t text_size = 0;  // in bytes, if they are text

  LabelCoding(std::span<const Target> targets, bool allows_bad_rows) {
    const auto all_are = [&](LabelType wanted) {
      return std::ranges::count(targets, wanted, &Target::type) == std::ssize(targets);
    };
    if (std::ranges::count(targets, LabelType::kText, &Target::type) > 0) {
      for (const Target& target : targets) {
        for (const auto& label : target.labels)
          text_size = std::max(text_size, utf32(label).size());
      }
      text_size = std::max(text_size, sizeof(char32_t));
      type = fmt::format("<U{}", text_size / sizeof(char32_t));
    } else if (allows_bad_rows) {
      type = "<f8";
    } else {
      type = all_are(LabelType::kInteger) ? "<i8" : all_are(LabelType::kBoolean) ? "|b1" : "<f8";
    }
  }

  static std::string utf32(const std::string& label) {
    const std::optional<std::u32string> text = decode_utf8(label);
    if (!text)
      fail(ErrorKind::kBadModel, "the label {} is not UTF-8; write CSV", quoted_text(label));
    return {reinterpret_cast<const char*>(text->data()), text->size() * sizeof(char32_t)};
  }

  // Text comes without its padding.
  std::string encode(const std::string& label) const {
    if (text_size > 0) return utf32(label);
    const char* const end = label.data() + label.size();
    if (int64_t whole = 0; type == "<i8") {
      const auto result = std::from_chars(label.data(), end, whole);
      if (result.ec == std::errc() && result.ptr == end) return bytes_of(whole);
    } else if (const std::optional<double> value = parse_number(label)) {
      return type == "|b1" ? bytes_of(*value != 0) : bytes_of(*value);
    }
    fail(ErrorKind::kBadModel, "the label {} does not fit {}; write CSV", quoted_text(label), type);
  }
};

class NpyWriter final : public AnswerWriter {
 public:
  NpyWriter(const std::string& path, const AnswerShape& shape, bool allows_bad_rows, Budget& budget)
      : out_(path, kMemory, budget), shape_(shape) {
    if (!out_.is_file()) {
      fail(ErrorKind::kInvalidArgument, "{}: .npy cannot be streamed; write a file, or CSV", path);
    }
    header_.type = shape.type == Precision::kFloat32 ? "<f4" : "<f8";
    as_integers_ = shape.whole_numbers && !allows_bad_rows;
    if (as_integers_) header_.type = "<i8";
    if (!shape.targets.empty()) {
      const LabelCoding coding(shape.targets, allows_bad_rows);
      header_.type = coding.type;
      padding_.resize(coding.text_size);
      for (const Target& target : shape.targets) {
        auto& labels = labels_.emplace_back();
        for (const std::string& label : target.labels) labels.push_back(coding.encode(label));
      }
    }
    header_.shape = {0, shape.width};
    if (shape.width == 1) header_.shape.pop_back();
    out_.put(format_npy_header(header_));
  }

  void write(const RowBatch& batch, const void* answers, const BadRows& bad) override {
    if (shape_.type == Precision::kFloat32) {
      write_rows(batch.rows.count, static_cast<const float*>(answers), bad);
    } else {
      write_rows(batch.rows.count, static_cast<const double*>(answers), bad);
    }
    header_.shape[0] += batch.rows.count;
  }

  bool gives_reasons() const override { return false; }

  void commit() override {
    out_.overwrite_start(format_npy_header(header_));
    out_.commit();
  }

 private:
  template <class Number>
  void write_rows(size_t rows, const Number* answers, const BadRows& bad) {
    const size_t width = shape_.width;
    const std::string nothing =
        padding_.empty() ? bytes_of(std::numeric_limits<Number>::quiet_NaN()) : padding_;
    size_t row = 0;
    for (const auto& entry : bad.reasons()) {
      write_answers(std::span(answers + row * width, answers + entry.first * width));
      for (size_t i = 0; i < width; ++i) out_.put(nothing);
      row = entry.first + 1;
    }
    write_answers(std::span(answers + row * width, answers + rows * width));
  }

  template <class Number>
  void write_answers(std::span<const Number> answers) {
    if (!labels_.empty()) {
      for (size_t i = 0; i < answers.size(); ++i) {
        const std::string& label = labels_[i % shape_.width].at(static_cast<size_t>(answers[i]));
        out_.put(label);
        if (!padding_.empty()) out_.put(std::string_view(padding_).substr(label.size()));
      }
    } else if (as_integers_) {
      std::array<int64_t, 512> run;
      for (size_t first = 0; first < answers.size(); first += run.size()) {
        const size_t count = std::min(run.size(), answers.size() - first);
        std::copy_n(&answers[first], count, run.begin());
        out_.put({reinterpret_cast<const char*>(run.data()), count * sizeof(int64_t)});
      }
    } else {
      out_.put({reinterpret_cast<const char*>(answers.data()), answers.size_bytes()});
    }
  }

  OutputStream out_;
  AnswerShape shape_;
  NpyHeader header_;
  bool as_integers_ = false;
  std::vector<std::vector<std::string>> labels_;  // by target, encoded
  std::string padding_;                           // an empty text label
};

}  // namespace

std::unique_ptr<AnswerWriter> open_npy_answers(const std::string& path, const AnswerShape& shape,
                                               const AnswerOptions& options, Budget& budget) {
  if (!options.kept_names.empty()) {
    fail(ErrorKind::kInvalidArgument, "{}: .npy has no place for kept columns; write CSV", path);
  }
  return std::make_unique<NpyWriter>(path, shape, options.allows_bad_rows, budget);
}

}  // namespace deepwood
