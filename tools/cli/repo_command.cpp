#include <algorithm>
#include <array>
#include <memory>

#include "io/base/size.h"
#include "src/repo/repository.h"
#include "src/rows/files/printable.h"
#include "tools/cli/commands.h"
#include "tools/cli/common_options.h"
#include "tools/cli/terminal.h"

namespace deepwood::cli {
namespace {

// The arguments of whichever command is run.
struct RepoCommand {
  repo::Access access;
  repo::Addition addition;
  std::string name;
  std::string model;
  std::string tag;
  std::string output;
  std::optional<Layout> layout;
  bool whole = false;
  bool all = false;
  bool json = false;

  void add();
  void list() const;
  void set_tag() const;
  void export_file() const;
  void remove() const;
  void collect() const;
  void verify() const;
};

void RepoCommand::add() {
  addition.name = name;
  addition.shares = !whole;
  const VersionFacts facts = repo::add_model(access, addition, model);
  print_message(fmt::format("added {} trees, of which {} are new, in {}", facts.trees,
                            facts.new_trees, format_size(facts.added_bytes)));
  print_output(location_of(access.repository, name, facts.number) + "\n");
}

void RepoCommand::list() const {
  const std::vector<repo::Listed> versions = repo::list_versions(access.repository, name);
  if (json) return print_output(repo::to_json(versions) + "\n");
  size_t width = 4;
  for (const repo::Listed& listed : versions) width = std::max(width, listed.name.size());
  std::string table;
  const auto line = [&](const auto&... cells) {
    table += trimmed(fmt::format("{1:{0}}  {2:>7}  {3:20}  {4:12}  {5:>7}  {6:>7}  {7:>7}  {8}",
                                 width, cells...));
    table += '\n';
  };
  line("NAME", "VERSION", "CREATED", "HASH", "TREES", "NEW", "ADDED", "TAGS");
  for (const auto& [its_name, facts, tags] : versions) {
    std::string joined;
    for (const std::string& each : tags) joined += each + " ";
    line(its_name, facts.number, repo::utc_time(facts.created), to_hex(facts.hash).substr(0, 12),
         facts.trees, facts.new_trees, format_size(facts.added_bytes), joined);
  }
  print_output(table);
}

void RepoCommand::set_tag() const {
  const Selector version = parse_selector(name);
  const uint64_t number = repo::writer().tag(access, version, tag);
  print_output(location_of(access.repository, version.name, number) + "\n");
}

void RepoCommand::export_file() const {
  if (output == "-") fail(ErrorKind::kInvalidArgument, "a .wood file needs a name; give -o FILE");
  repo::export_model(access, parse_selector(name), output, layout);
}

void RepoCommand::remove() const { repo::writer().remove(access, name, all); }

void RepoCommand::collect() const {
  const repo::Collected collected = repo::writer().collect_garbage(access);
  print_output(fmt::format("freed {} and {} trees; the volumes now hold {}\n",
                           format_size(collected.freed_bytes), collected.freed_trees,
                           format_size(collected.kept_bytes)));
}

void RepoCommand::verify() const {
  const repo::Verified verified = repo::writer().verify(access);
  for (const std::string& fault : verified.faults) print_message(fault);
  if (!verified.faults.empty()) fail(ErrorKind::kDamaged, "{} is damaged", access.repository);
  print_output(fmt::format("{}: ok, with {} versions and {} stored trees\n",
                           printable(access.repository), verified.versions, verified.stored_trees));
}

void add_waiting(Arguments& app, repo::Access& access) {
  app.value("--wait", "SECONDS",
            fmt::format("For another writer to finish (default: {:g})", access.wait.count()),
            [&access](const std::string& text) {
              access.wait = std::chrono::seconds(text == "0" ? 0 : parse_count(text, INT32_MAX));
            });
  add_memory(app, access.memory);
}

}  // namespace

void add_repo(Arguments& program) {
  const auto shared = std::make_shared<RepoCommand>();
  RepoCommand& command = *shared;
  command.access.on_notice = print_message;
  Arguments& group = program.command("repo", "Keep versions of models in a repository");
  const auto define = [&](const std::string& name, const std::string& summary, auto run,
                          const std::string& examples) -> Arguments& {
    Arguments& app = group.command(name, summary);
    app.text("REPO", "FOLDER", "The repository", command.access.repository);
    app.action([shared, run] { ((*shared).*run)(); }, examples);
    return app;
  };
  const std::string selector = "NAME for the newest version, NAME@NUMBER or NAME@TAG";

  Arguments& add = define("add", "Add a version, and make the repository if need be",
                          &RepoCommand::add, R"(Examples:
  deepwood repo add models churn model.json --tag prod
  deepwood predict models::churn@prod rows.csv)");
  add.text("NAME", "TEXT", "The model's name", command.name);
  add.text("MODEL", "FILE", "A .wood file, by any location, or a file that pack reads",
           command.model);
  add.texts("--tag", "TAG", "Move this tag to the new version", command.addition.tags);
  add.flag("--whole", "Store the file as it is, even if some of its trees are there",
           command.whole);
  add_waiting(add, command.access);

  Arguments& list = define("list", "Show the versions and their tags", &RepoCommand::list,
                           "Example:\n  deepwood repo list models --name churn --json");
  list.text("--name", "TEXT", "Only this model, or only NAME@NUMBER or NAME@TAG", command.name);
  list.flag("--json", "Print it as JSON", command.json);

  Arguments& tag = define("tag", "Make a tag, or move it", &RepoCommand::set_tag,
                          "Example:\n  deepwood repo tag models churn@3 prod");
  tag.text("VERSION", "TEXT", selector, command.name);
  tag.text("TAG", "TEXT", "The tag that is to stand for it", command.tag);
  add_waiting(tag, command.access);

  Arguments& out = define("export", "Write a version as a .wood file", &RepoCommand::export_file,
                          "Example:\n  deepwood repo export models churn@prod -o churn.wood");
  out.text("VERSION", "TEXT", selector, command.name);
  out.text("-o", "OUT.wood", "The file to write", command.output, Arguments::Times::kOnce);
  out.choice("--layout", "The order of the trees' parts on disk", command.layout,
             {{"auto", std::nullopt}, {"blockset", Layout::kBlockset}, {"trex", Layout::kTrex}});
  add_memory(out, command.access.memory);

  Arguments& remove = define("remove", "Remove a version, a tag or a model; gc frees the space",
                             &RepoCommand::remove, R"(Examples:
  deepwood repo remove models churn@2
  deepwood repo remove models churn --all)");
  remove.text("WHAT", "TEXT", "NAME@NUMBER for a version, or NAME@TAG for the tag alone",
              command.name);
  remove.flag("--all", "WHAT is a name: remove all its versions and tags", command.all);
  add_waiting(remove, command.access);

  add_waiting(define("gc", "Free the space of trees that no version uses", &RepoCommand::collect,
                     "Example:\n  deepwood repo gc models"),
              command.access);
  add_waiting(define("verify", "Check the catalogue, and every version against its hash",
                     &RepoCommand::verify, "Example:\n  deepwood repo verify models"),
              command.access);
}

}  // namespace deepwood::cli
