#include "tools/cli/commands.h"

#include <unistd.h>

#include <cstdio>
#include <memory>

#include "io/base/error.h"
#include "src/api/report.h"
#include "src/rows/files/output_stream.h"
#include "src/rows/files/printable.h"
#include "tools/cli/model_overview.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

void print(std::string_view text) {
  constexpr size_t kBuffer = 4096;
  Budget budget(kBuffer);
  OutputStream out("-", kBuffer, budget);
  out.put(text);
  out.commit();
}

}  // namespace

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

void PredictCommand::run() const {
  refuse_overwriting(request.output, model);
  const auto opened = open_for_files(model, context, request.answers);
  {
    // A bar would garble answers that go to the same terminal.
    ProgressBar bar("predicting", request.output != "-" || isatty(STDOUT_FILENO) == 0);
    FileRequest job = request;
    job.read.on_notice = [&](const std::string& notice) { bar.print_above(notice); };
    job.on_progress = [&](uint64_t rows, std::optional<double> share) { bar.show(share, rows); };
    predict_file(*opened, job);
  }
  if (stats) std::fputs((stats_json(*opened) + "\n").c_str(), stderr);
}

void InspectCommand::run() const {
  const Model opened(std::make_shared<Context>(ContextOptions{}), model);
  print(json ? inspect_json(opened) + "\n" : model_overview(opened));
}

void VerifyCommand::run() const {
  const Model opened(std::make_shared<Context>(context), model);
  {
    ProgressBar bar("verifying");
    opened.verify([&](double share) { bar.show(share); });
  }
  print(printable(model) + ": ok\n");
}

}  // namespace deepwood::cli
