#include <bit>
#include <memory>

#include "io/base/size.h"
#include "src/api/pack.h"
#include "src/api/predict_file.h"
#include "src/rows/files/output_stream.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

struct PackCommand {
  std::vector<std::string> models;
  std::string output;
  std::string sample;
  ReadOptions read;  // of the sample
  ImportOptions import;
  PackOptions pack;

  void run() const;
};

void PackCommand::run() const {
  if (output == "-") fail(ErrorKind::kInvalidArgument, "a .wood file needs a name; give -o FILE");
  for (const std::string& model : models) refuse_overwriting(output, model);
  ProgressBar bar("packing");
  const auto notify = [&](const std::string& notice) { bar.print_above(notice); };

  PackOptions options = pack;
  if (!sample.empty()) {
    constexpr size_t kSampleMemory = 512 << 10;
    refuse_overwriting(output, sample);
    ReadOptions reading = read;
    reading.on_notice = notify;
    options.sample = sample_from_file(sample, reading, kSampleMemory);
  }
  Packer packer(output, options);
  ImportOptions importing = import;
  importing.on_notice = notify;
  for (size_t i = 0; i < models.size(); ++i) {
    importing.on_progress = [&](double share) {
      bar.show((static_cast<double>(i) + share) / static_cast<double>(models.size()));
    };
    packer.add_file(models[i], importing);
  }
  packer.commit();
}

}  // namespace

void add_pack(Arguments& program) {
  const auto command = std::make_shared<PackCommand>();
  PackCommand& pack = *command;
  Arguments& app = program.command("pack", "Pack trained models into a .wood file");
  app.texts("MODEL", "FILE",
            "XGBoost, LightGBM, CatBoost JSON, ONNX or Treelite; several become one forest",
            pack.models);
  app.text("-o", "OUT.wood", "The file to write", pack.output, Arguments::Times::kOnce);
  app.choice("--layout", "The order of the trees' parts on disk; auto simulates both",
             pack.pack.layout,
             {{"auto", std::nullopt}, {"blockset", Layout::kBlockset}, {"trex", Layout::kTrex}});
  app.choice("--for", "What to lay the file out for: single rows (the default), or batches",
             pack.pack.workload, {{"latency", Workload::kLatency}, {"batch", Workload::kBatch}});
  app.text("--sample", "ROWS", "Rows like those to be scored; their paths get fewer reads",
           pack.sample);
  app.value("--iterations", "N|best|all", "Boosting rounds to keep (default: best)",
            [&pack](const std::string& text) {
              pack.import.iterations = text == "best"  ? ImportOptions::kBestIteration
                                       : text == "all" ? ImportOptions::kAllIterations
                                                       : parse_count(text, INT32_MAX);
            });
  app.value("--missing", "VALUE", "A number that also means missing, as it did in training",
            [&pack](const std::string& text) {
              pack.import.missing = text_to_number(text);
              if (pack.import.missing) return;
              fail(ErrorKind::kInvalidArgument, "{} is not a number", quoted_text(text));
            });
  add_unknown(app, pack.import.unknown);
  add_memory(app, pack.pack.memory);
  app.value("--block-size", "SIZE", "The unit of reading (default: 4K)",
            [&pack](const std::string& text) {
              const size_t size = parse_size(text);
              if (!std::has_single_bit(size) || size < 512 || size > 65536) {
                fail(ErrorKind::kInvalidArgument, "{} is not a power of two from 512 to 64K", text);
              }
              pack.pack.block_size = size;
            });
  app.flag("--compress", "Compress blocks with zstd", pack.pack.compress);
  add_reading(app, pack.read);
  app.action([command] { command->run(); }, R"(Examples:
  deepwood pack model.json -o model.wood
  deepwood pack part1.txt part2.txt -o forest.wood --memory 1G --sample rows.csv
For scikit-learn, and any pickle: python -m deepwood pack model.joblib -o model.wood)");
}

}  // namespace deepwood::cli
