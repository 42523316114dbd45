#pragma once

#include <unistd.h>
#include <cstdio>
#include <functional>
#include <string>

#include "src/api/predict_file.h"
#include "src/api/report.h"
#include "src/rows/files/output_stream.h"
#include "tools/cli/common_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {

// What the commands share that write an answer for each row of a file.
struct FileCommand {
  std::string model;
  ContextOptions context;
  FileRequest request;
  bool stats = false;

  void add_options(Arguments& app) {
    app.text("-o", "FILE", "Where answers go, as CSV or .npy (default: standard output)",
             request.output);
    app.texts("--keep", "COLUMN", "Copy a column, by name or number from 1; may be repeated",
              request.read.keep);
    app.flag("--verbatim", "Copy even text that a spreadsheet would run as a formula",
             request.verbatim);
    add_unknown(app, request.unknown);
    app.choice("--on-bad-row", "Stop (the default), or give an empty answer and a reason",
               request.allows_bad_rows, {{"error", false}, {"null", true}});
    add_context(app, context);
    add_threads(app, context);
    app.flag("--stats", "Print time, reads and memory on standard error, as JSON", stats);
  }

  void run(std::string_view activity,
           const std::function<void(const Model&, const FileRequest&)>& answer) const {
    refuse_overwriting(request.output, model);
    const auto opened = open_for_files(model, context, request.answers);
    {
      // A bar would garble answers that go to the same terminal.
      ProgressBar bar(activity, request.output != "-" || isatty(STDOUT_FILENO) == 0);
      FileRequest job = request;
      job.read.on_notice = [&](const std::string& notice) { bar.print_above(notice); };
      job.on_progress = [&](uint64_t rows, std::optional<double> share) { bar.show(share, rows); };
      answer(*opened, job);
    }
    if (const std::string error = opened->stats().offload.error; !error.empty()) {
      print_message(error);
    }
    if (stats) std::fputs((stats_json(*opened) + "\n").c_str(), stderr);
  }
};

}  // namespace deepwood::cli
