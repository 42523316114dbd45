#include "tools/serve/write_answers.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "io/base/aligned_buffer.h"
#include "src/rows/cells.h"
#include "src/rows/text.h"
#include "tools/serve/json_text.h"

namespace deepwood::serve {
namespace {

template <class T>
void put_bytes(std::string& out, T value) {
  out.append(reinterpret_cast<const char*>(&value), sizeof value);
}

// A tensor has one type, so labels of several are text.
LabelType label_type(const AnswerShape& shape) {
  const LabelType first = shape.targets.front().type;
  const auto holds = [&](const Target& target) {
    const auto fits = [](const std::string& label) {
      int64_t number = 0;
      return std::from_chars(label.data(), label.data() + label.size(), number).ec == std::errc();
    };
    return target.type == first &&
           (first != LabelType::kInteger || std::ranges::all_of(target.labels, fits));
  };
  return std::ranges::all_of(shape.targets, holds) ? first : LabelType::kText;
}

// Writes an answer's values one at a time, in JSON or as binary tensors hold them.
class ValueWriter {
 public:
  explicit ValueWriter(const Answer& answer)
      : answer_(answer),
        shape_(answer.output->shape),
        labels_(shape_.targets.empty() ? LabelType::kText : label_type(shape_)) {}

  void put_json(std::string& out, size_t index) const {
    if (!shape_.targets.empty()) return put_json_label(out, label(index));
    if (shape_.whole_numbers) return put_json_number(out, static_cast<int64_t>(value(index)));
    if (shape_.type == Precision::kFloat64) return put_json_number(out, value(index));
    put_json_number(out, static_cast<float>(value(index)));
  }

  void put_binary(std::string& out, size_t count) const {
    if (shape_.targets.empty() && !shape_.whole_numbers) {
      out.append(reinterpret_cast<const char*>(answer_.values.data()), answer_.values.size());
      return;
    }
    if (!shape_.targets.empty()) {
      for (size_t index = 0; index < count; ++index) put_binary_label(out, label(index));
      return;
    }
    std::array<int64_t, 512> run;
    for (size_t first = 0; first < count; first += run.size()) {
      const size_t size = std::min(run.size(), count - first);
      for (size_t i = 0; i < size; ++i) run[i] = static_cast<int64_t>(value(first + i));
      out.append(reinterpret_cast<const char*>(run.data()), size * sizeof(int64_t));
    }
  }

 private:
  double value(size_t index) const {
    const std::byte* const values = answer_.values.data();
    return shape_.type == Precision::kFloat32 ? load_at<float>(values, index * sizeof(float))
                                              : load_at<double>(values, index * sizeof(double));
  }
  const std::string& label(size_t index) const {
    return shape_.targets[index % shape_.width].labels.at(static_cast<size_t>(value(index)));
  }
  static int64_t integer_in(const std::string& label) { return std::stoll(label); }
  static double number_in(const std::string& label) { return text_to_number(label).value_or(NAN); }

  void put_json_label(std::string& out, const std::string& label) const {
    if (labels_ == LabelType::kInteger) return put_json_number(out, integer_in(label));
    if (labels_ == LabelType::kReal) return put_json_number(out, number_in(label));
    out += labels_ == LabelType::kText ? json_string(label)
           : number_in(label) != 0     ? "true"
                                       : "false";
  }

  void put_binary_label(std::string& out, const std::string& label) const {
    if (labels_ == LabelType::kInteger) return put_bytes(out, integer_in(label));
    if (labels_ == LabelType::kReal) return put_bytes(out, number_in(label));
    if (labels_ == LabelType::kBoolean) return put_bytes(out, number_in(label) != 0);
    put_bytes(out, static_cast<uint32_t>(label.size()));
    out += label;
  }

  const Answer& answer_;
  const AnswerShape& shape_;
  LabelType labels_;
};

void put_json_array(std::string& out, const ValueWriter& values, size_t first, size_t count) {
  out += '[';
  for (size_t i = 0; i < count; ++i) {
    if (i > 0) out += ',';
    values.put_json(out, first + i);
  }
  out += ']';
}

std::string naming_the_model(const ServedModel& model) {
  return fmt::format(R"({{"model_name":{},"model_version":"{}")", json_string(model.name()),
                     model.hash());
}

}  // namespace

std::string_view datatype_of(const AnswerShape& shape) {
  static constexpr std::array kOfLabels = {"INT64", "FP64", "BYTES", "BOOL"};
  if (!shape.targets.empty()) return kOfLabels.at(static_cast<size_t>(label_type(shape)));
  return shape.whole_numbers ? "INT64" : shape.type == Precision::kFloat32 ? "FP32" : "FP64";
}

size_t most_response_bytes(const Answer& answer) {
  constexpr size_t kLongestNumber = 26;  // with its comma
  const AnswerShape& shape = answer.output->shape;
  size_t longest = answer.binary ? sizeof(double) : kLongestNumber;
  for (const Target& target : shape.targets) {
    for (const std::string& label : target.labels) longest = std::max(longest, label.size() + 5);
  }
  return shape.width * longest;
}

void write_predictions(Call& call, bool as_lines) {
  const Answer& answer = call.answers.front();
  const size_t width = answer.output->shape.width;
  const ValueWriter values(answer);
  HttpResponse& response = call.exchange.response;
  std::string& out = response.body;
  if (as_lines) {
    response.content_type = "application/jsonlines";
  } else {
    out = naming_the_model(call.model) + ",\"predictions\":[";
  }
  for (size_t row = 0; row < call.rows.count; ++row) {
    if (row > 0 && !as_lines) out += ',';
    width == 1 ? values.put_json(out, row) : put_json_array(out, values, row * width, width);
    if (as_lines) out += '\n';
  }
  if (!as_lines) out += "]}";
}

void write_tensors(Call& call) {
  HttpResponse& response = call.exchange.response;
  std::string& out = response.body;
  out = naming_the_model(call.model);
  if (!call.id.empty()) (out += ",\"id\":") += json_string(call.id);
  out += ",\"outputs\":[";
  std::vector<std::string> labels;  // whose size is known only once they are written
  size_t binary_bytes = 0;
  for (const Answer& answer : call.answers) {
    const AnswerShape& shape = answer.output->shape;
    const ValueWriter values(answer);
    const size_t count = call.rows.count * shape.width;
    add_json_item(
        out, fmt::format(R"({{"name":"{}","datatype":"{}","shape":[{},{}],)", answer.output->tensor,
                         datatype_of(shape), call.rows.count, shape.width));
    if (answer.binary) {
      size_t size = shape.whole_numbers ? count * sizeof(int64_t) : answer.values.size();
      if (!shape.targets.empty()) {
        values.put_binary(labels.emplace_back(), count);
        size = labels.back().size();
      }
      binary_bytes += size;
      out += fmt::format(R"("parameters":{{"binary_data_size":{}}})", size);
    } else {
      put_json_array(out += "\"data\":", values, 0, count);
    }
    out += '}';
  }
  out += "]}";
  if (std::ranges::none_of(call.answers, &Answer::binary)) return;
  response.content_type = "application/octet-stream";
  response.headers.emplace_back("Inference-Header-Content-Length", std::to_string(out.size()));
  out.reserve(out.size() + binary_bytes);
  prefer_huge_pages(out.data(), out.capacity());
  auto written = labels.begin();
  for (const Answer& answer : call.answers) {
    if (!answer.binary) continue;
    const AnswerShape& shape = answer.output->shape;
    if (shape.targets.empty()) {
      ValueWriter(answer).put_binary(out, call.rows.count * shape.width);
    } else {
      out += *written++;
    }
  }
}

void write_csv(Call& call, bool with_header) {
  const Answer& answer = call.answers.front();
  HttpResponse& response = call.exchange.response;
  response.content_type = "text/csv; charset=utf-8";
  AnswerOptions options;
  options.omits_header = !with_header;
  const auto writer =
      open_csv_text_answers(response.body, answer.output->shape, options, prepaid_budget());
  writer->write({.rows = call.rows}, answer.values.data(), BadRows(false));
  writer->commit();
}

}  // namespace deepwood::serve
