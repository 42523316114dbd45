#include "src/api/composition.h"

#include <utility>

#include "src/api/description.h"

namespace deepwood::api {
namespace {

struct SchemaOnly final : TreeSink {
  void begin(Precision /*keys*/) override {}
  void add(const Tree& /*tree*/) override {}
  void finish(const Schema& finished) override { schema = finished; }

  Schema schema;
};

}  // namespace

std::unique_ptr<Composition> Composition::begin(Builder& builder, std::string_view description) {
  std::optional<WholeModel> whole = read_whole_model(description, builder.budget());
  if (!whole) return nullptr;
  return std::make_unique<Composition>(builder, std::move(whole->schema),
                                       std::move(whole->pipeline), std::move(whole->members));
}

Composition::Composition(Builder& builder, Schema whole, Pipeline pipeline,
                         std::vector<Member> members)
    : builder_(builder),
      whole_(std::move(whole)),
      composer_(builder, whole_.keys, std::move(pipeline), std::move(members)) {}

// A file may give its input rules after its trees, so it is read twice.
void Composition::add_file(const std::string& path, const ImportOptions& options) {
  SchemaOnly first_pass;
  {
    Builder builder(first_pass, builder_.budget());
    ImportOptions silent = options;
    silent.on_notice = {};
    import_file(path, silent, builder);
    builder.finish();
  }
  composer_.expect(std::move(first_pass.schema));
  import_file(path, options, composer_);
}

void Composition::end() { builder_.end_model(composer_.finish(std::move(whole_))); }

}  // namespace deepwood::api
