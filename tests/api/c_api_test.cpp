// towns.txt adds -1 if age is at most 30 or missing, else 2; then 0.25 for the towns NA and Rome,
// else -0.5. No tree uses its third column.
#include <gmock/gmock.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstring>
#include <deepwood.hpp>
#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

namespace {

using ::testing::DoubleEq;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsNan;
using Numbers = std::vector<double>;

const Numbers kCells = {30, 0, 0, 31, 2, 0, NAN, 1, 0};
const Numbers kMargins = {-1.5, 2.25, -0.75};
const dw_matrix kMatrix = {kCells.data(), DW_FLOAT64, 3, 24, 8};

dw_text text(const char* chars) { return {chars, std::strlen(chars)}; }

dw_rows three_rows() {
  auto rows = dw::sized<dw_rows>();
  rows.count = 3;
  return rows;
}

dw_rows matrix_rows() {
  dw_rows rows = three_rows();
  rows.matrix = &kMatrix;
  return rows;
}

dw_predict_options margins() {
  auto options = dw::sized<dw_predict_options>();
  options.output = DW_OUTPUT_MARGIN;
  return options;
}

#define EXPECT_FAILS(call, status, message) \
  EXPECT_EQ(call, status);                  \
  EXPECT_THAT(dw_last_error(), HasSubstr(message))

class CApi : public ::testing::Test {
 protected:
  ~CApi() override { std::remove(path_.c_str()); }

  dw::Model pack(const dw_pack_options& options = dw::sized<dw_pack_options>(),
                 const dw_import_options& import = dw::sized<dw_import_options>()) const {
    dw::Packer packer(path_, options);
    packer.add_file(TOWNS_MODEL, import);
    packer.commit();
    return dw::Model(path_);
  }

  const std::string path_ = ::testing::TempDir() + "c_api_" + std::to_string(getpid()) + ".wood";
  const dw::Model model_ = pack();
  double answers_[3] = {};
};

TEST_F(CApi, DescribesTheModel) {
  const dw_model_info info = model_.info();
  EXPECT_EQ(info.columns, 3);
  EXPECT_EQ(info.targets, 1);
  EXPECT_EQ(info.score_type, DW_FLOAT64);
  EXPECT_TRUE(info.has_names);
  EXPECT_STREQ(model_.column(1).name.data, "town");
  EXPECT_EQ(model_.column(1).coding, DW_CODING_NAMES);
  EXPECT_EQ(model_.column(1).categories, 3);
  EXPECT_TRUE(model_.column(1).used);
  EXPECT_FALSE(model_.column(2).used);
  EXPECT_EQ(model_.label(1), "1");
  EXPECT_EQ(model_.category_code(1, "NA"), 1);
  EXPECT_EQ(model_.category_code(1, "Bern"), std::nullopt);
  dw_text name{};
  dw::check(dw_model_category(model_.get(), 1, 2, &name, nullptr));
  EXPECT_STREQ(name.data, "Rome");
  EXPECT_FAILS(dw_model_category(model_.get(), 1, 3, &name, nullptr), DW_INVALID_ARGUMENT,
               "no category 3");

  const auto report = nlohmann::json::parse(model_.inspect_json());
  EXPECT_EQ(report["trees"], 2);
  EXPECT_EQ(report["columns"][1]["coding"], "names");
  dw_text value{};
  dw::check(dw_model_property(model_.get(), 0, &name, &value));
  EXPECT_EQ(report["properties"][name.data], value.data);

  char start[4];
  size_t length = 0;
  dw::check(dw_model_inspect_json(model_.get(), start, sizeof start, &length));
  EXPECT_STREQ(start, "{\"f");
  EXPECT_EQ(length, model_.inspect_json().size());
}

TEST_F(CApi, GivesEveryOutput) {
  EXPECT_EQ(model_.predict(kCells, DW_OUTPUT_MARGIN), kMargins);
  EXPECT_THAT(model_.predict(kCells)[1], DoubleEq(1 / (1 + std::exp(-2.25))));
  EXPECT_THAT(model_.predict(kCells, DW_OUTPUT_LABEL), ElementsAre(0, 1, 0));
  EXPECT_THAT(model_.predict(kCells, DW_OUTPUT_LEAF), ElementsAre(0, 1, 1, 0, 0, 0));
  EXPECT_THAT(model_.predict(kCells, DW_OUTPUT_PER_TREE), ElementsAre(-1, -0.5, 2, 0.25, -1, 0.25));

  const dw_rows rows = matrix_rows();
  dw_predict_options options = margins();
  const double offsets[] = {10, 20, 30};
  options.offsets = offsets;
  options.offset_count = 3;
  options.answer_type = DW_FLOAT32;
  float narrow[3];
  dw::check(dw_predict(model_.get(), &rows, &options, narrow, 3));
  EXPECT_THAT(narrow, ElementsAre(8.5, 22.25, 29.25));
  options.offset_count = 2;
  EXPECT_FAILS(dw_predict(model_.get(), &rows, &options, narrow, 3), DW_INVALID_ARGUMENT,
               "offsets");
}

TEST_F(CApi, ScoresSingleRowsFromManyThreads) {
  std::vector<std::jthread> threads;
  for (size_t row = 0; row < 3; ++row) {
    threads.emplace_back([&, row] {
      const auto cells = std::span(kCells).subspan(3 * row, 3);
      const std::vector<float> narrow(cells.begin(), cells.end());
      for (int repeat = 0; repeat < 200; ++repeat) {
        double answers[2] = {};
        model_.predict_row(cells, {answers, 1}, DW_OUTPUT_MARGIN);
        model_.predict_row(narrow, {answers + 1, 1}, DW_OUTPUT_MARGIN);
        ASSERT_THAT(answers, ElementsAre(kMargins[row], kMargins[row]));
      }
    });
  }
}

TEST_F(CApi, ScoresSparseRows) {
  const int8_t values[] = {31, 2, 1};
  const int64_t indices[] = {0, 1, 1};
  const int64_t starts[] = {0, 0, 2, 3};
  const dw_csr csr = {values, indices, starts, DW_INT8, DW_INT64, 3, 3};
  dw_rows rows = three_rows();
  rows.csr = &csr;
  EXPECT_EQ(model_.predict(rows, margins()), kMargins);
}

TEST_F(CApi, ScoresColumnsAndReportsBadRows) {
  const dw_text towns[] = {text("Bern"), text("Rome"), text("NA")};
  const int16_t ages[] = {30, 31, 99};
  const uint8_t known_ages = 0b011;
  dw_column columns[2] = {};
  columns[0].name = text("Town");
  columns[0].type = DW_TEXT;
  columns[0].data = towns;
  columns[0].stride = sizeof *towns;
  columns[1].name = text("age");
  columns[1].type = DW_INT16;
  columns[1].data = ages;
  columns[1].stride = sizeof *ages;
  columns[1].valid = &known_ages;
  dw_rows rows = three_rows();
  rows.columns = columns;
  rows.column_count = 2;
  dw_predict_options options = margins();
  EXPECT_EQ(model_.predict(rows, options), kMargins);
  const auto stats = nlohmann::json::parse(model_.stats_json());
  EXPECT_EQ(stats["rows"], 3);
  EXPECT_EQ(stats["unseen"].dump(), R"({"town":1})");

  options.unknown = DW_UNKNOWN_ERROR;
  EXPECT_FAILS(dw_predict(model_.get(), &rows, &options, answers_, 3), DW_BAD_ROWS,
               R"(row 0, column "town": "Bern")");
  std::string reports;
  options.user = &reports;
  options.on_bad_row = [](void* user, size_t row, const char* reason) {
    *static_cast<std::string*>(user) += std::to_string(row) + " " + reason;
  };
  EXPECT_THAT(model_.predict(rows, options), ElementsAre(IsNan(), 2.25, -0.75));
  EXPECT_THAT(reports, ::testing::StartsWith(R"(0 column "town")"));

  const uint8_t positions[] = {0, 2, 1};
  const dw_column dictionary = columns[0];
  columns[0].type = DW_UINT8;
  columns[0].data = positions;
  columns[0].stride = 1;
  columns[0].dictionary = &dictionary;
  columns[0].dictionary_size = 3;
  EXPECT_EQ(model_.predict(rows, margins()), kMargins);
}

TEST_F(CApi, RefusesBadArgumentsAndStillWorks) {
  const dw_model* model = model_.get();
  dw_rows rows = matrix_rows();
  dw_predict_options options = margins();
  EXPECT_FAILS(dw_predict(nullptr, &rows, nullptr, answers_, 3), DW_INVALID_ARGUMENT, "`model`");
  EXPECT_FAILS(dw_predict(model, nullptr, nullptr, answers_, 3), DW_INVALID_ARGUMENT, "`rows`");
  EXPECT_FAILS(dw_predict(model, &rows, nullptr, nullptr, 3), DW_INVALID_ARGUMENT, "`answers`");
  EXPECT_FAILS(dw_predict(model, &rows, nullptr, answers_, 2), DW_INVALID_ARGUMENT, "holds 2");
  EXPECT_FAILS(dw_predict_row(model, kCells.data(), 2, DW_OUTPUT_SCORE, answers_, 3), DW_BAD_ROWS,
               "2 columns");
  EXPECT_FAILS(dw_predict_row(model, kCells.data(), 3, 99, answers_, 3), DW_INVALID_ARGUMENT,
               "`output` is 99");
  options.cancelled = [](void*) { return 1; };
  EXPECT_EQ(dw_predict(model, &rows, &options, answers_, 3), DW_CANCELLED);
  EXPECT_EQ(dw_model_verify(
                model, [](void*, double) { return 1; }, nullptr),
            DW_CANCELLED);
  const dw_progress_callback exhausted = [](void*, double) -> int { throw std::bad_alloc(); };
  EXPECT_FAILS(dw_model_verify(model, exhausted, nullptr), DW_OUT_OF_MEMORY, "out of memory");
  rows.matrix = nullptr;
  EXPECT_FAILS(dw_predict(model, &rows, nullptr, answers_, 3), DW_INVALID_ARGUMENT, "exactly one");
  rows = matrix_rows();
  rows.count = 0;
  EXPECT_EQ(dw_predict(model, &rows, nullptr, nullptr, 0), DW_OK);
  EXPECT_EQ(model_.predict(kCells, DW_OUTPUT_MARGIN), kMargins);
}

TEST_F(CApi, TakesStructsOfOtherVersions) {
  const dw_rows rows = matrix_rows();
  struct {
    dw_predict_options known = margins();
    size_t later = 0;
  } options;
  const auto predict = [&] { return dw_predict(model_.get(), &rows, &options.known, answers_, 3); };
  options.known.size = sizeof options;
  EXPECT_EQ(predict(), DW_OK);
  options.later = 1;
  EXPECT_FAILS(predict(), DW_INVALID_ARGUMENT, "does not have");
  options.known.size = offsetof(dw_predict_options, offsets);
  options.known.offset_count = 5;
  EXPECT_EQ(predict(), DW_OK);
  EXPECT_THAT(answers_, ::testing::ElementsAreArray(kMargins));
  options.known.size = 0;
  EXPECT_FAILS(predict(), DW_INVALID_ARGUMENT, "sizeof");

  dw_model_info info{};
  info.size = offsetof(dw_model_info, targets);
  info.targets = 77;
  dw::check(dw_model_get_info(model_.get(), &info));
  EXPECT_EQ(info.columns, 3);
  EXPECT_EQ(info.targets, 77);
}

TEST_F(CApi, OpensMemoryAndNamesWhatItCannotOpen) {
  std::ifstream file(path_, std::ios::binary);
  const std::vector<char> bytes(std::istreambuf_iterator<char>(file), {});
  const dw::Model in_memory(std::as_bytes(std::span(bytes)));
  in_memory.verify();
  EXPECT_EQ(in_memory.predict(kCells, DW_OUTPUT_MARGIN), kMargins);

  dw_model* opened = nullptr;
  EXPECT_EQ(dw_model_open_memory(nullptr, bytes.data(), bytes.size() / 2, &opened), DW_DAMAGED);
  EXPECT_FAILS(dw_model_open(nullptr, "absent.wood", &opened), DW_IO_ERROR, "absent.wood");
  EXPECT_EQ(opened, nullptr);
  auto small = dw::sized<dw_context_options>();
  small.memory = 100;
  try {
    dw::Model(path_, dw::Context(small)).predict(kCells);
    ADD_FAILURE() << "100 bytes were enough";
  } catch (const dw::Error& error) {
    EXPECT_EQ(error.status(), DW_BUDGET_TOO_SMALL);
  }
}

TEST_F(CApi, PacksWithOptions) {
  const dw_rows sample = matrix_rows();
  auto options = dw::sized<dw_pack_options>();
  options.block_size = 1024;
  options.compress = 1;
  options.sample = &sample;
  auto import = dw::sized<dw_import_options>();
  const double missing = 31;
  import.missing = &missing;
  import.iterations = 1;
  const dw::Model packed = pack(options, import);
  EXPECT_THAT(packed.predict(Numbers{31, 0, 0, 32, 0, 0}, DW_OUTPUT_MARGIN), ElementsAre(-1, 2));
  const auto report = nlohmann::json::parse(packed.inspect_json());
  EXPECT_EQ(report["block_size"], 1024);
  EXPECT_EQ(report["compressed"], true);
}

TEST_F(CApi, AFailedPackerLeavesTheEarlierFile) {
  {
    dw::Packer packer(path_);
    packer.add_file(TOWNS_MODEL);
    EXPECT_EQ(dw_packer_add_file(packer.get(), "absent.json", nullptr), DW_IO_ERROR);
    EXPECT_FAILS(dw_packer_commit(packer.get()), DW_INVALID_ARGUMENT, "make a new one");
  }
  EXPECT_EQ(dw::Model(path_).predict(kCells, DW_OUTPUT_MARGIN), kMargins);
}

}  // namespace
