// NEON with the dot product extension: Apple silicon, Graviton 2 and later, Raspberry Pi 5.
#include <arm_neon.h>

#include "kernels.h"

#define HEARTH_VECTOR_REGISTER "+w"

namespace hearth {
namespace {

constexpr int kLanes = 4, kRegisters = 32, kTileTokens = 8;
constexpr int kInt8Bias = 0, kInt4Bias = 0;
using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
using Weights = int8x16_t;

inline Floats multiply_add(Floats a, Floats b, Floats c) {
  return (Floats)vfmaq_f32((float32x4_t)c, (float32x4_t)a, (float32x4_t)b);
}

inline Floats load_halves(const uint16_t* from) {
  return (Floats)vcvt_f32_f16(vreinterpret_f16_u16(vld1_u16(from)));
}

inline void store_halves(uint16_t* to, Floats vector) {
  vst1_u16(to, vreinterpret_u16_f16(vcvt_f16_f32((float32x4_t)vector)));
}

inline void store_bytes(int8_t* to, Ints vector) {
  const int16x4_t shorts = vmovn_s32((int32x4_t)vector);
  const int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));
  __builtin_memcpy(to, &bytes, kLanes);
}

inline Weights load_int8(const uint8_t* from) {
  return vreinterpretq_s8_u8(veorq_u8(vld1q_u8(from), vdupq_n_u8(128)));
}

inline Weights load_int7(const uint8_t* from) { return load_int8(from); }

inline Weights as_weights(Ints bytes) { return (Weights)bytes; }

inline Ints look_up(const uint8_t* table, Ints codes) {
  return (Ints)vqtbl1q_u8(vld1q_u8(table), (uint8x16_t)codes);
}

inline Ints load_bytes(const uint8_t* from) {
  int32_t four;
  __builtin_memcpy(&four, from, sizeof four);
  return (Ints)vmovl_s16(vget_low_s16(vmovl_s8(vreinterpret_s8_s32(vdup_n_s32(four)))));
}

inline void load_int4(const uint8_t* from, Weights& low, Weights& high) {
  const int8x16_t table = vld1q_s8(kCodebook);
  const uint8x16_t codes = vld1q_u8(from);
  low = vqtbl1q_s8(table, vandq_u8(codes, vdupq_n_u8(15)));
  high = vqtbl1q_s8(table, vshrq_n_u8(codes, 4));
}

inline Ints dot_int8(Ints sums, Weights weights, Ints x) {
  return (Ints)vdotq_s32((int32x4_t)sums, weights, (int8x16_t)x);
}

inline Ints dot_int4(Ints sums, Weights weights, Ints x) { return dot_int8(sums, weights, x); }

#include "generic/all.h"

}  // namespace

extern const Kernels kNeon = kernels_named("neon-dotprod");

}  // namespace hearth
