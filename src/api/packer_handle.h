#pragma once

#include <memory>
#include <string>
#include <utility>

#include "src/api/boundary.h"
#include "src/api/composition.h"
#include "src/api/pack.h"
#include "src/api/tree_stream.h"

struct dw_packer {
  dw_packer(const std::string& path, deepwood::PackOptions options)
      : packer(path, std::move(options)) {}

  deepwood::Packer packer;
  std::unique_ptr<deepwood::api::Composition> whole;  // if the model at hand has members
  std::unique_ptr<deepwood::api::TreeStream> stream;  // from begin_model to end_model
  bool usable = true;
};

namespace deepwood::api {

// Runs work(Packer&) as `guarded` does. A failure may leave half a model behind, so it ends the
// packer's use.
template <class Work>
dw_status with_packer(dw_packer* handle, const Work& work) noexcept {
  return guarded([&] {
    if (!std::exchange(non_null(handle, "packer")->usable, false)) {
      fail(ErrorKind::kInvalidArgument, "the packer has failed or been committed; make a new one");
    }
    work(handle->packer);
    handle->usable = true;
  });
}

}  // namespace deepwood::api
