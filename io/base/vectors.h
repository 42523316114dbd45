#pragma once

#include <cstddef>
#include <type_traits>

namespace deepwood {

template <ptrdiff_t kValue>
using Constant = std::integral_constant<ptrdiff_t, kValue>;

template <class T, size_t kLanes>
struct VectorOf {
  using Type [[gnu::vector_size(sizeof(T) * kLanes)]] = T;
};

// work(bytes) is compiled once for each vector size, with all that it calls. Unlike target_clones
// this needs no ifunc, so it works in templates, with clang, and under the thread sanitizer.
#ifdef __x86_64__
template <class Work>
[[gnu::target("avx2"), gnu::flatten, gnu::noinline]] auto with_avx2(const Work& work) {
  return work(Constant<32>{});
}
#endif

template <class Work>
[[gnu::flatten, gnu::noinline]] auto with_baseline(const Work& work) {
  return work(Constant<16>{});
}

template <class Work>
auto with_vectors(const Work& work) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2")) return with_avx2(work);
#endif
  return with_baseline(work);
}

// clang's `flatten` reaches only one call deep.
#define DEEPWOOD_INLINE __attribute__((always_inline))

}  // namespace deepwood
