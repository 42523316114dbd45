#include "src/rows/files/inflater.h"

#include <zlib.h>

#include <new>
#include <utility>

#include "io/base/error.h"

namespace deepwood {
namespace {

struct GzipState : z_stream {
  GzipState() : z_stream{} {
    constexpr int kGzipWrapper = 16;
    if (inflateInit2(this, MAX_WBITS + kGzipWrapper) != Z_OK) throw std::bad_alloc();
  }
  ~GzipState() { inflateEnd(this); }
};

}  // namespace

Inflater::Inflater(std::string name)
    : name_(std::move(name)), state_(std::make_shared<GzipState>()) {}

bool Inflater::inflate(std::span<char>& from, std::span<char>& into) {
  GzipState& state = *static_cast<GzipState*>(state_.get());
  state.next_in = reinterpret_cast<Bytef*>(from.data());
  state.avail_in = from.size();
  state.next_out = reinterpret_cast<Bytef*>(into.data());
  state.avail_out = into.size();
  const int status = ::inflate(&state, Z_NO_FLUSH);
  if (status == Z_MEM_ERROR) throw std::bad_alloc();
  if (status != Z_OK && status != Z_STREAM_END && status != Z_BUF_ERROR) {
    fail(ErrorKind::kBadRows, "{}: the gzip data is damaged ({})", name_,
         state.msg != nullptr ? state.msg : zError(status));
  }
  from = from.last(state.avail_in);
  into = into.last(state.avail_out);
  if (status == Z_STREAM_END) inflateReset(&state);
  return status == Z_STREAM_END;
}

}  // namespace deepwood
