#include <filesystem>
#include <list>
#include <memory>
#include <optional>

#include "accel/fpga/hdl/circuit.h"
#include "accel/fpga/hdl/test_bench.h"
#include "io/atomic_file.h"
#include "layout/read/tree_reader.h"
#include "src/engine/cell_store.h"
#include "src/engine/model.h"
#include "src/rows/files/printable.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

constexpr size_t kBenchRows = 1000;
// Of a test row's number, and of its text.
constexpr size_t kBenchBytesPerNumber = 48;

// The engine's own margins, so that the bench checks the circuit against all that `predict` does.
std::vector<double> cpu_margins(const Model& model, const hdl::Circuit& circuit,
                                const std::vector<double>& rows) {
  const double zero = 0;
  ColumnView unused;
  unused.data = &zero;
  unused.holds_codes = true;
  std::vector columns(model.schema().columns.size(), unused);
  for (size_t p = 0; p < circuit.ports.size(); ++p) {
    columns[circuit.ports[p].column].data = &rows[p];
    columns[circuit.ports[p].column].stride = circuit.ports.size() * sizeof(double);
  }
  std::vector<double> margins(kBenchRows * model.width(Output::kMargin));
  Request request;
  request.output = Output::kMargin;
  request.answers = margins.data();
  model.predict({kBenchRows, Table{columns}}, request);
  return margins;
}

// To three digits, and never less than the bound.
std::string bound_text(double bound) { return fmt::format("{:.3g}", bound * 1.005); }

std::string circuit_report(const hdl::Circuit& circuit) {
  const hdl::FixedPoint& numbers = circuit.numbers;
  size_t comparisons = 0;
  for (const hdl::Port& port : circuit.ports) comparisons += port.cuts.size();
  size_t leaves = 0;
  for (const std::vector<uint32_t>& tree : circuit.tests) leaves += (tree.size() + 1) / 2;
  size_t adders = 0;
  for (const hdl::FixedMargin& margin : numbers.margins) adders += margin.addends.size();
  return fmt::format(
      "module   {}\n"
      "inputs   {} of float{}, compared exactly\n"
      "outputs  {} of {} bits, signed, in units of 2^{}\n"
      "logic    {} comparisons, {} leaves, {} adders\n"
      "latency  {} clocks; a row every clock\n"
      "error    at most {} from the CPU's margin: {} from the leaves, {} from the CPU's rounding\n",
      circuit.name, circuit.ports.size(), circuit.input_bits(), numbers.margins.size(),
      numbers.bits, -numbers.fraction_bits, comparisons, leaves, adders, circuit.latency(),
      bound_text(numbers.error()), bound_text(numbers.leaf_error), bound_text(numbers.cpu_error));
}

struct HdlCommand {
  std::string model;
  std::string folder = ".";
  std::string name;
  std::optional<Precision> input;
  double error = 0;
  ContextOptions context;

  void run() const;
};

void HdlCommand::run() const {
  const Model opened(std::make_shared<Context>(context), model);
  const Schema& schema = opened.schema();
  const WoodFile& file = opened.store().file;
  const size_t bench_bytes =
      kBenchRows * kBenchBytesPerNumber * (schema.slots.size() + schema.sum_count());
  const Reservation memory =
      opened.context().budget.reserve(hdl::memory_to_unroll(file.tables().trees) +
                                          memory_to_read_trees(file, Notes::kSkip) + bench_bytes,
                                      "unrolling the model");
  std::vector<Tree> trees;
  read_trees(file, Notes::kSkip, [&](const Tree& tree) { trees.push_back(tree); });
  const hdl::Circuit circuit = hdl::make_circuit(
      schema, trees, name.empty() ? std::filesystem::path(model).stem().string() : name,
      input.value_or(schema.keys), error);
  const std::vector<double> rows = hdl::test_rows(circuit, schema.input, kBenchRows);
  const std::vector<double> margins = cpu_margins(opened, circuit, rows);

  if (std::error_code failure; !std::filesystem::create_directories(folder, failure) && failure) {
    fail(ErrorKind::kIo, "cannot make the folder {}: {}", folder, failure.message());
  }
  std::list<AtomicFile> files;
  std::string report = circuit_report(circuit) + "files   ";
  const auto write = [&](const char* suffix, const std::string& text) {
    const std::string path = std::filesystem::path(folder) / (circuit.name + suffix);
    files.emplace_back(path).append(std::as_bytes(std::span(text)));
    report += fmt::format(" {}", printable(path));
  };
  write(".v", hdl::module_text(circuit));
  write("_tb.sv", hdl::test_bench_text(circuit));
  write("_rows.hex", hdl::vectors_text(circuit, rows, margins));
  for (AtomicFile& written : files) written.commit();
  print_output(report + "\n");
}

}  // namespace

void add_hdl(Arguments& program) {
  const auto command = std::make_shared<HdlCommand>();
  HdlCommand& hdl = *command;
  Arguments& app = program.command(
      "hdl", "Unroll a small model into a pipelined Verilog module, with a test bench");
  app.text("MODEL", "FILE", "A .wood file", hdl.model);
  app.text("-o", "FOLDER", "Where to write the files (default: here)", hdl.folder);
  app.text("--name", "NAME", "The module is NAME_forest (default: the model's file name)",
           hdl.name);
  app.value("--error", "NUMBER",
            "The most that a margin may differ from the CPU's (default: 1/65536 of its range)",
            [&hdl](const std::string& text) { hdl.error = parse_positive(text); });
  app.choice("--input", "The inputs' type (default: the one that the model compares)", hdl.input,
             {{"float32", Precision::kFloat32}, {"float64", Precision::kFloat64}});
  add_memory(app, hdl.context.memory);
  app.action([command] { command->run(); }, R"(Example:
  deepwood hdl churn.wood -o rtl --error 0.001
  cd rtl && verilator --binary churn_forest_tb.sv churn_forest.v && obj_dir/Vchurn_forest_tb)");
}

}  // namespace deepwood::cli
