// Any little-endian processor, through the compiler's own vector types.
#include "kernels.h"

#define HEARTH_VECTOR_REGISTER "+m"

namespace hearth {
namespace {

constexpr int kLanes = 4, kRegisters = 16, kTileTokens = 4;
constexpr int kInt8Bias = 0, kInt4Bias = 0;
using Floats = float __attribute__((vector_size(16)));
using Ints = int32_t __attribute__((vector_size(16)));
using Bits = uint32_t __attribute__((vector_size(16)));
using Shorts = int16_t __attribute__((vector_size(16)));
using UnsignedShorts = uint16_t __attribute__((vector_size(16)));
using Halves = uint16_t __attribute__((vector_size(8)));
using Bytes = uint8_t __attribute__((vector_size(16)));

// Sixteen signed bytes, widened: those at even places, and those at odd ones.
struct Weights {
  Shorts even, odd;
};

inline Weights widen(UnsignedShorts bytes) {
  return {(Shorts)(bytes << 8) >> 8, (Shorts)bytes >> 8};
}

inline Floats multiply_add(Floats a, Floats b, Floats c) { return a * b + c; }

// The exponent biases of float and half differ by 112. Both conversions take finite numbers only.
inline Floats load_halves(const uint16_t* from) {
  Halves halves;
  __builtin_memcpy(&halves, from, sizeof halves);
  const Bits bits = __builtin_convertvector(halves, Bits);
  return (Floats)((bits & 0x8000) << 16 | (bits & 0x7fff) << 13) * 0x1p112f;
}

inline void store_halves(uint16_t* to, Floats vector) {
  const Bits bits = (Bits)(vector * 0x1p-112f), magnitude = bits & 0x7fffffff;
  const Bits rounded = (magnitude + 0xfff + (magnitude >> 13 & 1)) >> 13;
  const Halves halves = __builtin_convertvector((bits >> 16 & 0x8000) | rounded, Halves);
  __builtin_memcpy(to, &halves, sizeof halves);
}

inline void store_bytes(int8_t* to, Ints vector) {
  for (int lane = 0; lane < kLanes; ++lane) to[lane] = int8_t(vector[lane]);
}

inline Weights load_int8(const uint8_t* from) {
  UnsignedShorts bytes;
  __builtin_memcpy(&bytes, from, sizeof bytes);
  return widen(bytes ^ 0x8080);
}

inline Weights load_int7(const uint8_t* from) { return load_int8(from); }

inline Weights as_weights(Ints bytes) { return widen((UnsignedShorts)bytes); }

__attribute__((noinline)) Ints look_up(const uint8_t* table, Ints codes) {
  Bytes bytes = (Bytes)codes;
  for (int i = 0; i < 16; ++i) bytes[i] = table[bytes[i]];
  return (Ints)bytes;
}

inline Ints load_bytes(const uint8_t* from) {
  return Ints{int8_t(from[0]), int8_t(from[1]), int8_t(from[2]), int8_t(from[3])};
}

inline void load_int4(const uint8_t* from, Weights& low, Weights& high) {
  Bytes first, second;
  for (int i = 0; i < 16; ++i) {
    first[i] = kCodebook[from[i] & 15];
    second[i] = kCodebook[from[i] >> 4];
  }
  low = widen((UnsignedShorts)first);
  high = widen((UnsignedShorts)second);
}

inline Ints dot_int8(Ints sums, Weights weights, Ints x) {
  const Weights inputs = widen((UnsignedShorts)x);
  const Ints pairs = (Ints)(weights.even * inputs.even + weights.odd * inputs.odd);
  return sums + ((Ints)((Bits)pairs << 16) >> 16) + (pairs >> 16);
}

inline Ints dot_int4(Ints sums, Weights weights, Ints x) { return dot_int8(sums, weights, x); }

#include "generic/all.h"

}  // namespace

extern const Kernels kPortable = kernels_named("portable");

}  // namespace hearth
