#include "src/import/import.h"

#include <algorithm>
#include <array>
#include <string_view>

#include "io/base/error.h"
#include "src/import/catboost/catboost.h"
#include "src/import/importer.h"
#include "src/import/json.h"
#include "src/import/lightgbm/lightgbm.h"
#include "src/import/onnx/onnx.h"
#include "src/import/treelite/treelite.h"
#include "src/import/xgboost/xgboost.h"

namespace deepwood {
namespace {

using namespace std::string_view_literals;

// Enough for every signature.
constexpr size_t kHeadSize = 256;

// Either an importer, or what the file is and what to do with it instead.
struct Format {
  Importer importer = nullptr;
  std::string_view refusal = {};
};

constexpr Format refuse(std::string_view refusal) { return {nullptr, refusal}; }

constexpr Format kPickle = refuse(
    "this looks like a pickle or a joblib file, which runs code when it is loaded; if you trust "
    "it, pack it with `python -m deepwood pack` (and --pickle, unless it is named as one)");
constexpr Format kXgboostBinary = refuse(
    "this is XGBoost's old binary format; load it in XGBoost 1.7, and write it again with "
    "save_model(\"model.json\")");
constexpr Format kXgboostDump = refuse(
    "this looks like a dump of XGBoost's trees, which lacks the objective and the base score; "
    "write the model with save_model(\"model.json\")");

// A key that only this format has in its root object.
struct JsonFormat {
  std::string_view key;
  Format format;
};

constexpr JsonFormat kJsonFormats[] = {
    {"learner", {import_xgboost}},
    {"ctr_data", {import_catboost}},
    {"features_info", {import_catboost}},
    {"oblivious_trees", {import_catboost}},
    {"Model", refuse("this is a snapshot of XGBoost's memory, which changes with each version; "
                     "write the model with save_model(\"model.json\")")},
    {"nodeid", kXgboostDump},
    {"tree_info", refuse("this is the JSON dump of a LightGBM model, which LightGBM cannot load "
                         "either; write the model with save_model(\"model.txt\")")},
};

struct Signature {
  std::string_view start;
  Format format;
};

constexpr Signature kSignatures[] = {
    {"\x89WOOD\r\n\x1a", refuse("this is a packed model already; give it to `deepwood predict`")},
    {"CBM1", refuse("this is CatBoost's binary format; pack it with `python -m deepwood pack`, or "
                    "write it with save_model(\"model.json\", format=\"json\")")},
    {"binf", kXgboostBinary},
    {"booster[0]", kXgboostDump},
    {"\x80\x02", kPickle},
    {"\x80\x03", kPickle},
    {"\x80\x04", kPickle},
    {"\x80\x05", kPickle},
    {"ccopy_reg\n", kPickle},
    {"\xFF\xFE", refuse("this looks like UTF-16 text; save it as UTF-8")},
    {"\xFE\xFF", refuse("this looks like UTF-16 text; save it as UTF-8")},
};

// zlib, bzip2, xz, lzma and lz4, which joblib compresses with. gzip has been decoded by now.
constexpr std::string_view kCompressed[] = {
    "\x78\x01", "\x78\x5E",    "\x78\x9C",   "\x78\xDA",
    "BZh",      "\xFD\x37zXZ", "\x5D\0\0"sv, "\x04\x22\x4D\x18"};

// It has no signature, but its objective's name follows 136 bytes of parameters and a length.
bool is_xgboost_binary(std::string_view head) {
  constexpr size_t kName = 144;
  if (head.size() < kName || head.substr(kName - 7, 7) != "\0\0\0\0\0\0\0"sv) return false;
  constexpr std::array kFamilies = {"reg:", "binary:", "multi:", "rank:", "count:", "survival:"};
  return std::ranges::any_of(
      kFamilies, [&](const char* family) { return head.substr(kName).starts_with(family); });
}

bool is_lightgbm(std::string_view text) {
  const size_t line_end = text.find_first_not_of(" \t\r", 4);
  return text.starts_with("tree") && line_end != std::string_view::npos && text[line_end] == '\n';
}

Format recognise_json(ModelFile& file) {
  std::array<std::string_view, std::size(kJsonFormats)> keys;
  std::ranges::transform(kJsonFormats, keys.begin(), &JsonFormat::key);
  const std::optional<std::string_view> key = find_json_key(file, keys);
  if (!key) return refuse("this JSON is not a model that XGBoost or CatBoost saved");
  return std::ranges::find(kJsonFormats, *key, &JsonFormat::key)->format;
}

Format recognise(ModelFile& file) {
  const std::string_view head = file.peek(kHeadSize).substr(0, kHeadSize);
  if (head.empty()) fail(ErrorKind::kBadModel, "the file is empty");
  // First, since it starts with a float, whose bytes could be anything.
  if (is_xgboost_binary(head)) return kXgboostBinary;
  if (is_treelite(head)) return {import_treelite};
  if (is_onnx(head)) return {import_onnx};
  for (const Signature& signature : kSignatures) {
    if (head.starts_with(signature.start)) return signature.format;
  }
  if (std::ranges::any_of(kCompressed, [&](auto start) { return head.starts_with(start); })) {
    return refuse(
        "this is compressed, and not with gzip; decompress it or, if it is a joblib file that you "
        "trust, pack it with `python -m deepwood pack`");
  }

  const std::string_view text =
      head.substr(std::min(head.find_first_not_of(" \t\r\n"), head.size()));
  if (is_lightgbm(text)) return {import_lightgbm};
  if (text.starts_with('{')) return recognise_json(file);
  if (text.starts_with('[')) return kXgboostDump;
  return refuse(
      "this is not a model in a format that deepwood reads: XGBoost (JSON or UBJSON), LightGBM "
      "(text), CatBoost (JSON), ONNX or a Treelite checkpoint");
}

void apply_overrides(const ImportOptions& options, Schema& schema) {
  if (options.missing) schema.input.missing_marker = *options.missing;
  if (options.unknown) {
    for (Column& column : schema.columns) column.unknown = *options.unknown;
  }
}

}  // namespace

void import_file(const std::string& path, const ImportOptions& options, ModelSink& builder) {
  if (options.iterations < ImportOptions::kAllIterations) {
    fail(ErrorKind::kInvalidArgument, "{} is not a number of iterations", options.iterations);
  }
  within(path, [&] {
    ModelFile file(path, builder.budget(), options.on_progress);
    file.start_pass(0, 0);
    const Format format = recognise(file);
    if (format.importer == nullptr) fail(ErrorKind::kUnsupported, "{}", format.refusal);
    file.start_pass(0, 1);
    Schema schema = format.importer(file, options, builder);
    apply_overrides(options, schema);
    builder.end_model(std::move(schema));
  });
}

}  // namespace deepwood
