// The scheduler and its pipeline, through Model, on the emulated GPU.
#include <gmock/gmock.h>

#include <climits>
#include <map>

#include "src/engine/offload_plan.h"
#include "tests/offload/rig.h"

namespace deepwood::test {
namespace {

using ::testing::HasSubstr;

const ModelRecipe kSmallModel = {.outputs = 2, .trees = 10, .leaves = 16};
const ModelRecipe kLargeModel = {.trees = 24, .leaves = 700, .shape = TreeShape::kIrregular};
// By these the device wins every job, and costs nothing to open.
const Tuning kFreeDevice = {{"cuda", {1e-9, 1e-15, 1e-9, 1e15, 1e15, 1e-18, 1e-9, 1e6}}};

// A model that refuses missing values, and rows of which those listed have one.
struct StrictRig : Rig {
  StrictRig(size_t count, const std::vector<size_t>& bad) : Rig(kSmallModel, count) {
    Packer packer(path, {});
    Builder& builder = packer.builder();
    builder.begin_model(Precision::kFloat64);
    SourceTree tree;
    tree.nodes.resize(3);
    tree.nodes[0].left = 1;
    tree.nodes[0].right = 2;
    tree.nodes[0].slot = builder.slot({});
    tree.nodes[2].value = 1;
    builder.add_tree(tree);
    Schema schema;
    schema.columns.resize(1);
    schema.input.refuse_missing = true;
    schema.offset = OffsetRule::kReplacesBase;
    schema.forests.push_back({Precision::kFloat64, {10}});
    builder.end_model(schema);
    packer.commit();
    rows.clear();
    for (size_t row = 0; row < count; ++row) rows.push_back(row % 3 == 0 ? 1 : -1);
    for (const size_t row : bad) rows[row] = std::nan("");
    expected = rows;
    for (double& value : expected) value = 10.5 + value / 2;
    memory = card.allocate(gpu::Place::kDevice, count * sizeof(double));
  }

  Rows view(bool on_device) const {
    Rows found = on_device ? copy_rows<double>(rows, 1, memory.get()) : test::view(rows, 1);
    std::get<Matrix>(found.data).on_device = on_device;
    return found;
  }

  gpu::Memory memory;
};

TEST(Offload, OneThreadKeepsTwoStreamsBusyAndTimesEachStage) {
  const Rig rig(kSmallModel);
  const auto model = rig.open({.threads = 1, .device = "cuda", .device_memory = 1 << 20});
  EXPECT_EQ(rig.card.opens, 0);
  EXPECT_TRUE(same_bits(margins_of(*model, rig.view(), in_chunks(100)), rig.expected));
  EXPECT_EQ(rig.card.peak_busy_streams, 2);
  OffloadStats stats = model->stats().offload;
  EXPECT_EQ(stats.work.rows, 700);
  EXPECT_NEAR(stats.work[Stage::kUpload], static_cast<double>(rig.card.uploaded) / 1e10, 1e-12);
  EXPECT_NEAR(stats.work[Stage::kDownload], 700 * 2 * sizeof(float) / 1e10, 1e-12);
  EXPECT_THAT(stats.work.seconds, ::testing::Each(::testing::Gt(0)));
}

TEST(Offload, AModelPastTheDevicesBudgetIsStreamedOrFinishedWhicheverCostsLess) {
  const Rig rig(kLargeModel);
  for (const auto& [rate, placement] : {std::pair(1e12, "streamed"), {1e7, "hot tops"}}) {
    write_tuning(tuning_path(), {{"cuda", {.upload_rate = rate}}});
    rig.card.reset({});
    const auto model =
        rig.open({.memory = 4 << 20, .threads = 2, .device = "cuda", .device_memory = 200 << 10});
    EXPECT_TRUE(same_bits(margins_of(*model, rig.view()), rig.expected));
    EXPECT_EQ(model->stats().offload.placement, placement);
    EXPECT_LE(rig.card.peak_device_bytes, 200 << 10);
  }
  EXPECT_EQ(rig.card.device_bytes, 0);
}

TEST(Offload, NamesWhatIsTooSmall) {
  const Rig rig(kLargeModel);
  const auto run = [&](const ContextOptions& options) {
    margins_of(*rig.open(options), rig.view());
  };
  EXPECT_TRUE(fails(ErrorKind::kUnsupported, "an emulated GPU cannot hold the model: it needs",
                    [&] { run({.device = "cuda", .device_memory = 1000}); }));
  const size_t least = rig.open({})->summary().least_memory;
  EXPECT_TRUE(fails(ErrorKind::kBudget, "more in the memory budget",
                    [&] { run({.memory = least, .device = "cuda"}); }));
}

TEST(Offload, ModelsShareTheDeviceAndGiveTheHostsMemoryBack) {
  const Rig rig(kLargeModel);
  const auto context = std::make_shared<Context>(ContextOptions{
      .memory = 16 << 20, .device = "cuda", .device_memory = 4 << 20, .driver = rig.driver});
  const Model first(context, rig.path);
  const Model second(context, rig.path);
  for (int round = 0; round < 2; ++round) {
    EXPECT_TRUE(same_bits(margins_of(first, rig.view()), rig.expected));
    EXPECT_TRUE(same_bits(margins_of(second, rig.view()), rig.expected));
    context->budget.reclaim(16 << 20, INT_MAX);
    EXPECT_EQ(rig.card.device_bytes, 0);
  }
  EXPECT_EQ(rig.card.opens, 1);
  EXPECT_LE(rig.card.peak_device_bytes, 4 << 20);
}

TEST(Offload, ANamedDeviceTakesMemoryThatOthersCanSpare) {
  const Rig rig(kSmallModel);
  const auto model = rig.open({.memory = 4 << 20, .device = "cuda", .device_memory = 1 << 20});
  model->summary();
  Budget& budget = model->context().budget;
  std::optional<Reservation> held = budget.try_reserve(budget.limit() - budget.used());
  ASSERT_TRUE(held);
  const auto reclaimer = budget.add_reclaimer(100, [&](size_t) { held.reset(); });
  EXPECT_TRUE(same_bits(margins_of(*model, rig.view()), rig.expected));
}

TEST(Offload, RanksCrossTheBusOnlyWhereItIsSlow) {
  const Rig rig({.keys = Precision::kFloat64, .trees = 4, .leaves = 16}, 20'000);
  const auto uploaded = [&](double bus_rate) {
    rig.card.reset({.bus_rate = bus_rate});
    const auto model = rig.open({.threads = 1, .device = "cuda", .device_memory = 64 << 20});
    for (int job = 0; job < 4; ++job) {
      rig.card.uploaded = 0;
      EXPECT_TRUE(same_bits(margins_of(*model, rig.view()), rig.expected));
    }
    return static_cast<double>(rig.card.uploaded) / 20'000;
  };
  EXPECT_EQ(uploaded(1e13), 6 * sizeof(int64_t));
  EXPECT_LT(uploaded(1e3), 13);
}

TEST(Offload, AutoOpensNoDeviceThatIsUntunedOrUnearned) {
  const Rig rig(kSmallModel);
  const auto opens = [&](const ContextOptions& options, size_t rows_to_come) {
    rig.card.reset({});
    const auto model = rig.open(options);
    Request request;
    request.rows_to_come = rows_to_come;
    EXPECT_TRUE(same_bits(margins_of(*model, rig.view(), request), rig.expected));
    EXPECT_EQ(model->stats().device, rig.card.opens > 0 ? "cuda" : "cpu");
    return rig.card.opens.load();
  };
  EXPECT_EQ(opens({}, size_t{1} << 40), 0);
  write_tuning(tuning_path(), {{"cuda", {.call_seconds = 1e-6, .cpu_factor = 100}}});
  EXPECT_EQ(opens({}, 1000), 0);
  EXPECT_EQ(opens({.device_memory = 1 << 20}, size_t{1} << 40), 1);
  EXPECT_EQ(opens({.device = "cpu"}, size_t{1} << 40), 0);
  EXPECT_EQ(opens({.memory = 64 << 20}, size_t{1} << 40), 0);
}

TEST(Offload, AutoSharesALargeJobBetweenEquals) {
  const Rig rig(kSmallModel, 30'000);
  const ContextOptions options = {.threads = 2, .device_memory = 256 << 10};
  Tuning tuning = kFreeDevice;
  tuning["cuda"].kernel_factor = 1e5;
  write_tuning(tuning_path(), tuning);
  ContextOptions named = options;
  named.device = "cuda";
  const auto probe = rig.open(named);
  margins_of(*probe, rig.view());
  tuning["cuda"].cpu_factor =
      device_seconds(tuning["cuda"], probe->stats().offload.demand, 30'000) /
      CpuForecast(probe->store()).seconds(30'000);
  write_tuning(tuning_path(), tuning);

  // A thread that the system holds back for a whole job gets no share of it.
  std::string device;
  for (int attempt = 0; attempt < 100 && device != "cpu+cuda"; ++attempt) {
    const auto model = rig.open(options);
    EXPECT_TRUE(same_bits(margins_of(*model, rig.view()), rig.expected));
    device = model->stats().device;
  }
  EXPECT_EQ(device, "cpu+cuda");
}

TEST(Offload, AutoFinishesOnTheCpuWhereverTheDeviceFails) {
  const StrictRig rig(500, {7, 230, 499});
  write_tuning(tuning_path(), kFreeDevice);
  for (int64_t calls = 0;; ++calls) {
    rig.card.calls_to_failure = calls;
    const auto model = rig.open({.threads = 2, .device_memory = 1 << 20});
    std::mutex mutex;
    std::map<size_t, int> reports;
    Request request = in_chunks(100);
    request.rows.on_bad_row = [&](size_t row, std::string_view) {
      const std::lock_guard lock(mutex);
      ++reports[row];
    };
    ASSERT_TRUE(same_bits(margins_of(*model, rig.view(false), request), rig.expected)) << calls;
    ASSERT_EQ(reports, (std::map<size_t, int>{{7, 1}, {230, 1}, {499, 1}})) << calls;
    if (rig.card.calls_to_failure >= 0) {
      EXPECT_EQ(model->stats().device, "cuda");
      break;
    }
    ASSERT_THAT(model->stats().offload.error, HasSubstr("CPU took over: the emulated GPU has"));
    ASSERT_EQ(rig.card.device_bytes, 500 * sizeof(double));
  }
}

TEST(Offload, ANamedDevicesFailureEndsTheJobButNotTheModel) {
  const Rig rig(kLargeModel);
  write_tuning(tuning_path(), {{"cuda", {.upload_rate = 1e7}}});
  const auto model = rig.open({.device = "cuda", .device_memory = 200 << 10});
  const auto run = [&] { EXPECT_TRUE(same_bits(margins_of(*model, rig.view()), rig.expected)); };
  run();
  rig.card.calls_to_failure = 3;
  EXPECT_TRUE(fails(ErrorKind::kIo, "fallen off the bus", run));
  rig.card.reset({});
  rig.card.garbles = true;
  EXPECT_TRUE(fails(ErrorKind::kIo, "returned a leaf that tree 0 does not have", run));
  rig.card.garbles = false;
  int polls = 0;
  Request request = in_chunks(10);
  run();
  request.cancelled = [&] { return ++polls > 1; };
  EXPECT_TRUE(fails(ErrorKind::kCancelled, "", [&] { margins_of(*model, rig.view(), request); }));
  run();
}

TEST(Offload, BadRowsAndOffsetsKeepTheirPlaces) {
  StrictRig rig(3000, {1234, 1500, 2999});
  std::vector<double> offsets(3000);
  for (size_t row = 0; row < 3000; ++row) {
    offsets[row] = static_cast<double>(row);
    rig.expected[row] += offsets[row] - 10;
  }
  for (const bool on_device : {false, true}) {
    const auto model = rig.open({.device = "cuda", .device_memory = 1 << 20});
    Request request = in_chunks(100);
    request.offsets = offsets.data();
    const auto run = [&] { return margins_of(*model, rig.view(on_device), request); };
    EXPECT_TRUE(fails(ErrorKind::kBadRows, "row 1234,", run));
    request.rows.on_bad_row = [](size_t, std::string_view) {};
    EXPECT_TRUE(same_bits(run(), rig.expected));
  }
}

TEST(Offload, RowsOnTheDeviceAreScoredInPlaceOrElseCopied) {
  const Rig rig({.categorical_columns = 2}, 3000);
  const size_t columns = rig.random.columns();
  const gpu::Memory memory = rig.card.allocate(gpu::Place::kDevice, rig.rows.size() * 8);
  for (const bool by_column : {false, true}) {
    const auto [row_step, column_step] =
        by_column ? std::pair<size_t, size_t>(1, 3000) : std::pair<size_t, size_t>(columns, 1);
    for (size_t i = 0; i < rig.rows.size(); ++i) {
      gpu::as<double>(memory)[i / columns * row_step + i % columns * column_step] = rig.rows[i];
    }
    const Rows rows = {3000, Matrix{memory.get(), ValueType::kFloat64, columns,
                                    static_cast<ptrdiff_t>(8 * row_step),
                                    static_cast<ptrdiff_t>(8 * column_step), true}};
    for (const char* device : {"cuda", "cpu", "auto"}) {
      rig.card.reset({});
      const auto model = rig.open({.memory = 1 << 20, .device = device});
      EXPECT_TRUE(same_bits(margins_of(*model, rows), rig.expected)) << device;
      EXPECT_EQ(rig.card.fetched, device == std::string("cuda") ? 0 : rig.rows.size() * 8);
      EXPECT_LT(rig.card.uploaded, 1000);

      std::vector<double> leaves(3000 * model->width(Output::kLeaf));
      Request request;
      request.output = Output::kLeaf;
      request.answers = leaves.data();
      model->predict(rows, request);
      EXPECT_EQ(leaves, predict(*model, rig.rows, Output::kLeaf));
    }
  }
}

TEST(Offload, ThreadsAndForkedChildrenShareAModel) {
  const Rig rig(kSmallModel, 300);
  write_tuning(tuning_path(), kFreeDevice);
  for (const char* device : {"cuda", "auto"}) {
    const auto model = rig.open({.device = device, .device_memory = 1 << 20});
    const auto run = [&] {
      for (int job = 0; job < 20; ++job) {
        EXPECT_TRUE(same_bits(margins_of(*model, rig.view(), in_chunks(64)), rig.expected));
      }
    };
    {
      const std::array<std::jthread, 3> threads = {std::jthread(run), std::jthread(run),
                                                   std::jthread(run)};
    }
    if (kSanitized || device != std::string("cuda")) continue;
    EXPECT_EQ(in_child([&] {
                const size_t parents = rig.card.device_bytes;
                rig.card.opens = 0;
                run();
                EXPECT_EQ(rig.card.opens, 1);
                EXPECT_GT(rig.card.device_bytes, parents);
              }),
              0);
  }
}

}  // namespace
}  // namespace deepwood::test
