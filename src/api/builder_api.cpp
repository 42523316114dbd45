#include <memory>
#include <utility>

#include "src/api/description.h"
#include "src/api/packer_handle.h"
#include "src/api/tree_stream.h"

using namespace deepwood;
using namespace deepwood::api;

namespace {

TreeStream& stream_of(dw_packer* handle) {
  if (!handle->stream) fail(ErrorKind::kInvalidArgument, "call dw_packer_begin_model first");
  return *handle->stream;
}

}  // namespace

dw_status dw_packer_begin_model(dw_packer* packer, const char* description) {
  return with_packer(packer, [&](Packer& inner) {
    Builder& builder = inner.builder();
    non_null(description, "description");
    if (!packer->whole && (packer->whole = Composition::begin(builder, description))) return;
    Schema schema;
    apply_description(description, builder.budget(), schema);
    if (packer->whole) packer->whole->composer().expect(schema);
    ModelSink& sink = packer->whole ? static_cast<ModelSink&>(packer->whole->composer()) : builder;
    packer->stream = std::make_unique<TreeStream>(sink, std::move(schema));
  });
}

dw_status dw_packer_add_tree(dw_packer* packer, const dw_tree* tree) {
  return with_packer(
      packer, [&](Packer&) { stream_of(packer).add(read_sized(non_null(tree, "tree"), "tree")); });
}

dw_status dw_packer_end_model(dw_packer* packer) {
  return with_packer(packer, [&](Packer&) {
    if (packer->whole && !packer->stream) return std::exchange(packer->whole, nullptr)->end();
    stream_of(packer).end();
    packer->stream.reset();
  });
}

dw_status dw_packer_amend(dw_packer* packer, const char* description) {
  return with_packer(packer, [&](Packer& inner) {
    Builder& builder = inner.builder();
    builder.amend([&](Schema& schema) {
      apply_description(non_null(description, "description"), builder.budget(), schema);
    });
  });
}

dw_status dw_packer_commit_unless(dw_packer* packer, int (*refuse)(void* user, const char* path),
                                  void* user) {
  const dw_status status = with_packer(packer, [&](Packer& inner) {
    non_null(refuse, "refuse");
    inner.commit([&](const std::string& path) {
      if (refuse(user, path.c_str()) != 0) fail(ErrorKind::kCancelled, "the file was refused");
    });
  });
  if (status == DW_OK) packer->usable = false;
  return status;
}
