// The GPU driver against the reference walk: on the emulated GPU, and on a card if there is one.
#include <set>

#include "accel/leaves.h"
#include "tests/offload/rig.h"

namespace deepwood::test {
namespace {

using CardAndRecipe = std::tuple<bool, NamedRecipe>;

// Empty if there is a card.
std::string why_no_card() {
  try {
    device_module("cuda").open();
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

// Pinned memory, which a lane of a program without trees gives.
struct PinnedMemory {
  PinnedMemory(const Model& model, size_t bytes)
      : device(model.context().devices.open("cuda")),
        program(device->device->load({model.schema(), {}, Yield::kTerminals, 1 << 20, 1, 1})) {
    program->finish();
    lane = program->make_lane();
    data = lane->staging(bytes);
  }

  std::shared_ptr<OpenDevice> device;
  std::unique_ptr<Program> program;
  std::unique_ptr<Lane> lane;
  std::byte* data = nullptr;
};

class GpuConformance : public ::testing::TestWithParam<CardAndRecipe> {
 protected:
  void SetUp() override {
    if (on_card()) {
      static const std::string missing = why_no_card();
      if (!missing.empty()) GTEST_SKIP() << missing;
    }
    const ModelRecipe& recipe = std::get<NamedRecipe>(GetParam()).recipe;
    rig_.emplace(recipe, on_card() && recipe.numeric_columns < 100 ? 5000 : 300);
    if (on_card()) rig_->driver = nullptr;
  }

  static bool on_card() { return std::get<bool>(GetParam()); }

  // Whole, and in chunks that end inside a block. Returns the statistics.
  OffloadStats check(const ContextOptions& options) {
    rig_->card.peak_device_bytes = 0;
    const auto model = rig_->open(options);
    EXPECT_TRUE(same_bits(margins_of(*model, rig_->view(), in_chunks(131)), rig_->expected));
    Rows one = rig_->view();
    one.count = 1;
    const std::vector<double> first = margins_of(*model, one);
    EXPECT_TRUE(same_bits(first, std::span(rig_->expected).first(first.size())));
    const Stats stats = model->stats();
    EXPECT_EQ(stats.device, "cuda");
    EXPECT_LE(rig_->card.peak_device_bytes, model->context().devices.open("cuda")->memory.used());
    return stats.offload;
  }

  void check_kernels() {
    std::set<std::string> ran;
    for (const char* kernel : {"perfect", "linked", "deep"}) {
      const Setting forced("DEEPWOOD_CUDA_KERNEL", kernel);
      const OffloadStats stats = check({.device = "cuda", .device_memory = 64 << 20});
      ran.insert(stats.kernel);
      if (stats.kernel == "deep") continue;
      const Setting bus("DEEPWOOD_CUDA_BUS", "ranks");
      rig_->card.settings.shared_memory = 0;
      check({.device = "cuda", .device_memory = 64 << 20});
      rig_->card.settings = {};
    }
    const ModelRecipe& recipe = std::get<NamedRecipe>(GetParam()).recipe;
    const bool plain = recipe.leaf_kind == LeafKind::kScalar && recipe.categorical_columns == 0;
    const bool level =
        recipe.shape == TreeShape::kComplete || recipe.shape == TreeShape::kSymmetric;
    EXPECT_TRUE(ran.contains("deep"));
    EXPECT_TRUE(ran.contains("linked") || !plain || recipe.leaves > 2048);
    EXPECT_TRUE(ran.contains("perfect") || !plain || !level || recipe.leaves > 1024);
  }

  // A cheap bus favours streaming, and a dear one the CPU's finishing.
  void check_budgets() {
    size_t nodes = 0;
    for (const Tree& tree : rig_->random.plain().trees) nodes += tree.nodes.size();
    const size_t memory = 5 * nodes + 16 * rig_->random.columns() + (16 << 10);
    for (const double rate : {1e15, 1e6}) {
      write_tuning(tuning_path(), {{"cuda", {.upload_rate = rate}}});
      check(
          {.threads = 1, .device = "cuda", .device_memory = memory + 64 * rig_->random.columns()});
    }
  }

  void check_pinned_rows() {
    const auto model = rig_->open({.device = "cuda", .device_memory = 64 << 20});
    const PinnedMemory pinned(*model, rig_->rows.size() * sizeof(double));
    const Rows rows = with_real(model->schema().keys, [&]<class Real>(Real) {
      return copy_rows<Real>(rig_->rows, rig_->random.columns(), pinned.data);
    });
    const auto on_cpu = rig_->open({.device = "cpu"});
    EXPECT_TRUE(same_bits(margins_of(*model, rows, in_chunks(200)), margins_of(*on_cpu, rows)));
  }

  std::optional<Rig> rig_;
};

TEST_P(GpuConformance, GivesTheReferenceBits) {
  check_kernels();
  check_pinned_rows();
  check_budgets();
}

std::string recipe_name(const ::testing::TestParamInfo<CardAndRecipe>& info) {
  return std::get<NamedRecipe>(info.param).name;
}

INSTANTIATE_TEST_SUITE_P(Emulated, GpuConformance,
                         ::testing::Combine(::testing::Values(false),
                                            ::testing::ValuesIn(recipes())),
                         recipe_name);
INSTANTIATE_TEST_SUITE_P(OnCard, GpuConformance,
                         ::testing::Combine(::testing::Values(true),
                                            ::testing::ValuesIn(recipes())),
                         recipe_name);

}  // namespace
}  // namespace deepwood::test
