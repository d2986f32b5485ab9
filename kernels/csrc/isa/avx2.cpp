// AVX2 with FMA and F16C: Intel since Haswell, AMD since Zen.
#include <immintrin.h>

#include "kernels.h"

#define HEARTH_VECTOR_REGISTER "+x"
#define HEARTH_OWN_BLOCK_DOTS

namespace hearth {
namespace {

constexpr int kLanes = 8, kRegisters = 16, kTileTokens = 4;
constexpr int kInt8Bias = 0, kInt4Bias = 64;
using Floats = float __attribute__((vector_size(32)));
using Ints = int32_t __attribute__((vector_size(32)));
using Weights = __m256i;

inline Floats multiply_add(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }

inline Floats load_halves(const uint16_t* from) {
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
}

inline void store_halves(uint16_t* to, Floats vector) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(to),
                   _mm256_cvtps_ph(vector, _MM_FROUND_TO_NEAREST_INT));
}

inline void store_bytes(int8_t* to, Ints vector) {
  const __m128i shorts = _mm_packs_epi32(_mm256_castsi256_si128((__m256i)vector),
                                         _mm256_extracti128_si256((__m256i)vector, 1));
  _mm_storel_epi64(reinterpret_cast<__m128i*>(to), _mm_packs_epi16(shorts, shorts));
}

inline Weights load_int8(const uint8_t* from) {
  return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)) ^ _mm256_set1_epi8(-128);
}

inline Weights load_int7(const uint8_t* from) {
  const __m256i bytes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  return _mm256_sub_epi8(bytes, _mm256_set1_epi8(128 - kInt4Bias));
}

inline Weights as_weights(Ints bytes) { return (Weights)bytes; }

inline Ints look_up(const uint8_t* table, Ints codes) {
  const __m128i entries = _mm_load_si128(reinterpret_cast<const __m128i*>(table));
  return (Ints)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), (__m256i)codes);
}

inline Ints load_bytes(const uint8_t* from) {
  return (Ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64(reinterpret_cast<const __m128i*>(from)));
}

inline void load_int4(const uint8_t* from, Weights& low, Weights& high) {
  const __m128i levels = _mm_load_si128(reinterpret_cast<const __m128i*>(kCodebook));
  const __m256i table = _mm256_broadcastsi128_si256(_mm_add_epi8(levels, _mm_set1_epi8(kInt4Bias)));
  const __m256i codes = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  const __m256i mask = _mm256_set1_epi8(15);
  low = _mm256_shuffle_epi8(table, codes & mask);
  high = _mm256_shuffle_epi8(table, _mm256_srli_epi16(codes, 4) & mask);
}

// `maddubs` adds two products in 16 bits and saturates. Factors of at most 127 stay below that.
inline Ints dot_unsigned(Ints sums, __m256i magnitudes, __m256i factors) {
  const __m256i pairs = _mm256_maddubs_epi16(magnitudes, factors);
  sums += (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
  asm("" : "+x"(sums));  // or GCC regroups the additions and runs out of registers
  return sums;
}

inline Ints dot_int8(Ints sums, Weights weights, Ints x) {
  return dot_unsigned(sums, _mm256_abs_epi8((__m256i)x), _mm256_sign_epi8(weights, (__m256i)x));
}

// The above cannot negate a weight of -128.
inline Ints dot_bytes(Ints sums, Weights weights, Ints x) {
  return dot_unsigned(sums, _mm256_abs_epi8(weights), _mm256_sign_epi8((__m256i)x, weights));
}

// Small weights leave room to go on adding in 16 bits: two steps of six bits, or eight of four.
inline Ints dot_twice(Ints sums, Weights first, Ints x, Weights second, Ints y) {
  const __m256i pairs = _mm256_add_epi16(_mm256_maddubs_epi16(first, (__m256i)x),
                                         _mm256_maddubs_epi16(second, (__m256i)y));
  sums += (Ints)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
  asm("" : "+x"(sums));
  return sums;
}

inline Ints dot_nibbles(Ints sums, Weights weights, Ints x) {
  sums = (Ints)_mm256_add_epi16((__m256i)sums, _mm256_maddubs_epi16(weights, (__m256i)x));
  asm("" : "+x"(sums));
  return sums;
}

inline Ints finish_nibbles(Ints sums) {
  return (Ints)_mm256_madd_epi16((__m256i)sums, _mm256_set1_epi16(1));
}

inline Ints dot_int4(Ints sums, Weights weights, Ints x) {
  return dot_unsigned(sums, weights, (__m256i)x);
}

#include "generic/all.h"

}  // namespace

extern const Kernels kAvx2 = kernels_named("avx2");

}  // namespace hearth
