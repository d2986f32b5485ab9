// AVX-512 with VNNI: Intel since Cascade Lake, AMD since Zen 4.
#include <immintrin.h>

#include "kernels.h"

// GCC 12 warns about the undefined vectors inside its own intrinsics.
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#pragma GCC diagnostic ignored "-Wuninitialized"
#endif
#define HEARTH_VECTOR_REGISTER "+v"

namespace hearth {
namespace {

constexpr int kLanes = 16, kRegisters = 32, kTileTokens = 8;
constexpr int kInt8Bias = 128, kInt4Bias = 64;
using Floats = float __attribute__((vector_size(64)));
using Ints = int32_t __attribute__((vector_size(64)));
using Weights = __m512i;

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }

inline Floats load_halves(const uint16_t* from) {
  return _mm512_cvtph_ps(_mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
}

inline void store_halves(uint16_t* to, Floats vector) {
  _mm256_storeu_si256(reinterpret_cast<__m256i*>(to),
                      _mm512_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
}

inline void store_bytes(int8_t* to, Ints vector) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to), _mm512_cvtepi32_epi8((__m512i)vector));
}

inline Weights load_int8(const uint8_t* from) { return _mm512_loadu_si512(from); }

inline Weights load_int7(const uint8_t* from) {
  return _mm512_sub_epi8(load_int8(from), _mm512_set1_epi8(kInt8Bias - kInt4Bias));
}

inline Weights as_weights(Ints bytes) { return (Weights)bytes; }

inline Ints look_up(const uint8_t* table, Ints codes) {
  const __m128i entries = _mm_load_si128(reinterpret_cast<const __m128i*>(table));
  return (Ints)_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), (__m512i)codes);
}

inline Ints load_bytes(const uint8_t* from) {
  return (Ints)_mm512_cvtepi8_epi32(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

inline void load_int4(const uint8_t* from, Weights& low, Weights& high) {
  const __m128i levels = _mm_load_si128(reinterpret_cast<const __m128i*>(kCodebook));
  const __m512i table = _mm512_broadcast_i32x4(_mm_add_epi8(levels, _mm_set1_epi8(kInt4Bias)));
  const __m512i codes = _mm512_loadu_si512(from), mask = _mm512_set1_epi8(15);
  low = _mm512_shuffle_epi8(table, codes & mask);
  high = _mm512_shuffle_epi8(table, _mm512_srli_epi16(codes, 4) & mask);
}

// Given the intrinsic, GCC 12 copies each sum to another register and back.
inline Ints dot_int8(Ints sums, Weights weights, Ints x) {
  asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(x));
  return sums;
}

inline Ints dot_int4(Ints sums, Weights weights, Ints x) { return dot_int8(sums, weights, x); }

#include "generic/all.h"

}  // namespace

extern const Kernels kAvx512 = kernels_named("avx512-vnni");

}  // namespace hearth
