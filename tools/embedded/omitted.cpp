// What the predict-only build has in place of the parts that need a library.
#include "io/base/error.h"
#include "io/base/module.h"
#include "io/ring_pool.h"
#include "layout/format/compression.h"
#include "src/rows/files/inflater.h"

namespace deepwood {

class RingPool::Ring {};

RingPool::RingPool() : refused_(true) {}

RingPool::~RingPool() = default;

std::unique_ptr<ReadQueue> RingPool::open_queue(const OpenFile& /*file*/) { return nullptr; }

const void* module_entry(std::string_view /*name*/, std::string_view purpose) {
  fail(ErrorKind::kUnsupported, "{} needs the full build of deepwood; this one only predicts",
       purpose);
}

Bytes Decompressor::decompress(Bytes /*frame*/, std::span<std::byte> /*room*/) {
  fail(ErrorKind::kUnsupported,
       "the predict-only build has no zstd, which leaf numbers, explanations and a model packed "
       "with --compress all need");
}

Inflater::Inflater(std::string name) : name_(std::move(name)) {}

bool Inflater::inflate(std::span<char>& /*from*/, std::span<char>& /*into*/) {
  fail(ErrorKind::kUnsupported, "{}: the predict-only build has no gzip; pipe the rows from zcat",
       name_);
}

}  // namespace deepwood
