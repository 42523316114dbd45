// Any bytes, as a model to import. Whatever packs must also open, verify and predict.
#include "src/api/pack.h"
#include "tests/fuzz/harness.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace deepwood;
  const fuzz::InputFile input({data, size});
  // In memory, where a commit does not wait for a disk.
  const std::string path = fmt::format("/dev/shm/deepwood-fuzz-{}.wood", getpid());
  try {
    PackOptions options;
    options.memory = fuzz::kMemory;
    options.block_size = 512;
    Packer packer(path, options);
    packer.add_file(input.path(), {});
    packer.commit();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::kIo) throw;
    return 0;
  }
  const auto context = fuzz::make_context(4 * fuzz::kMemory);
  auto source = open_file_source(path, IoMode::kBuffered, context->rings);
  unlink(path.c_str());
  const Model model(context, std::move(source));
  model.verify();
  fuzz::exercise(model);
  return 0;
}
