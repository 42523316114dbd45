#include <memory>
#include <string>

#include "src/api/caller_rows.h"
#include "src/api/packer_handle.h"
#include "src/api/predict_file.h"

using namespace deepwood;
using namespace deepwood::api;

static_assert(ImportOptions::kBestIteration == DW_BEST_ITERATION &&
              ImportOptions::kAllIterations == DW_ALL_ITERATIONS);

dw_status dw_packer_create(const char* path, const dw_pack_options* options, dw_packer** packer) {
  return create(packer, "packer", [&] {
    const dw_pack_options given = read_sized(options, "options");
    PackOptions chosen;
    chosen.memory = given.memory;
    if (given.block_size != 0) chosen.block_size = given.block_size;
    chosen.compress = given.compress != 0;
    if (given.layout > DW_LAYOUT_TREX || given.workload > DW_FOR_BATCH) {
      fail(ErrorKind::kInvalidArgument, "`layout` is {} and `workload` is {}; one is out of range",
           given.layout, given.workload);
    }
    if (given.layout != DW_LAYOUT_AUTO) {
      chosen.layout = given.layout == DW_LAYOUT_TREX ? Layout::kTrex : Layout::kBlockset;
    }
    chosen.workload = given.workload == DW_FOR_BATCH ? Workload::kBatch : Workload::kLatency;
    if (given.sample != nullptr && given.sample_file != nullptr) {
      fail(ErrorKind::kInvalidArgument, "set `sample` or `sample_file`, not both");
    }
    if (given.sample_file != nullptr) {
      constexpr size_t kSampleMemory = 512 << 10;
      chosen.sample = sample_from_file(given.sample_file, {}, kSampleMemory);
    } else if (given.sample != nullptr) {
      chosen.sample = [rows = std::make_shared<CallerRows>(given.sample)](
                          const Schema& /*schema*/, const auto& take) { take(rows->get()); };
    }
    return std::make_unique<dw_packer>(non_null(path, "path"), std::move(chosen));
  });
}

dw_status dw_packer_add_file(dw_packer* packer, const char* path,
                             const dw_import_options* options) {
  return with_packer(packer, [&](Packer& inner) {
    const dw_import_options given = read_sized(options, "options");
    if (given.iterations < DW_ALL_ITERATIONS) {
      fail(ErrorKind::kInvalidArgument, "`iterations` is {}", given.iterations);
    }
    ImportOptions chosen;
    chosen.iterations = given.iterations;
    if (given.missing != nullptr) chosen.missing = *given.missing;
    chosen.unknown = to_unknown(given.unknown);
    if (given.on_notice != nullptr) {
      chosen.on_notice = [&](const std::string& text) {
        given.on_notice(given.user, text.c_str());
      };
    }
    chosen.on_progress = to_progress(given.on_progress, given.user);
    if (packer->whole) return packer->whole->add_file(non_null(path, "path"), chosen);
    inner.add_file(non_null(path, "path"), chosen);
  });
}

dw_status dw_packer_commit(dw_packer* packer) {
  const dw_status status = with_packer(packer, [](Packer& inner) { inner.commit(); });
  if (status == DW_OK) packer->usable = false;
  return status;
}

void dw_packer_free(dw_packer* packer) { delete packer; }
