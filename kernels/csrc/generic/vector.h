// Vector arithmetic for any width. Included by each file of isa/, inside its namespace, after it
// has defined kLanes, Floats, Ints, multiply_add, load_halves and store_halves.
//
// Nothing in generic/ may call a template of the standard library: the linker keeps one copy of
// each, and could choose the one compiled for instructions that this processor lacks.

#define HEARTH_INLINE inline __attribute__((always_inline))
#define HEARTH_UNROLL _Pragma("GCC unroll 16")

using Half = uint16_t;
using Words = uint32_t __attribute__((vector_size(sizeof(Floats))));
constexpr float kInfinity = __builtin_inff();

template <int N>
struct Count {
  static constexpr int value = N;
};

// Calls `action` with `count`, between 1 and Most, as a compile-time constant.
template <int Most, typename Action>
HEARTH_INLINE void with_count(int count, const Action& action) {
  if constexpr (Most > 1) {
    if (count < Most) return with_count<Most - 1>(count, action);
  }
  action(Count<Most>{});
}

template <typename T>
HEARTH_INLINE T lesser(T a, T b) {
  return a < b ? a : b;
}

template <typename T>
HEARTH_INLINE T greater(T a, T b) {
  return a > b ? a : b;
}

HEARTH_INLINE Floats splat(float value) { return value - Floats{}; }

HEARTH_INLINE Floats load(const float* from) {
  Floats vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

HEARTH_INLINE Floats load(const Half* from) { return load_halves(from); }

HEARTH_INLINE void store(float* to, Floats vector) { __builtin_memcpy(to, &vector, sizeof vector); }

// Saturates, so that the cache never holds an infinity for a zero weight to turn into NaN.
HEARTH_INLINE void store(Half* to, Floats vector) {
  store_halves(to, lesser(greater(vector, splat(-65504.f)), splat(65504.f)));
}

// Loads `values[start...]`, with `filler` in the lanes past `size`.
HEARTH_INLINE Floats load_within(const float* values, int start, int size, float filler = 0) {
  if (start + kLanes <= size) return load(values + start);
  Floats vector = splat(filler);
  for (int lane = 0; start + lane < size; ++lane) vector[lane] = values[start + lane];
  return vector;
}

HEARTH_INLINE void store_within(float* values, int start, int size, Floats vector) {
  if (start + kLanes <= size) return store(values + start, vector);
  for (int lane = 0; start + lane < size; ++lane) values[start + lane] = vector[lane];
}

HEARTH_INLINE Ints lane_numbers() {
  static constexpr int32_t numbers[16] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  Ints vector;
  __builtin_memcpy(&vector, numbers, sizeof vector);
  return vector;
}

// Exchanges the lanes whose numbers differ in one bit.
template <int Bit, typename Vector>
HEARTH_INLINE Vector exchange(Vector vector) {
#ifdef __clang__
  Vector result;
  HEARTH_UNROLL for (int lane = 0; lane < kLanes; ++lane) result[lane] = vector[lane ^ Bit];
  return result;
#else
  return __builtin_shuffle(vector, lane_numbers() ^ Bit);
#endif
}

template <int Bit = kLanes / 2, typename Vector>
HEARTH_INLINE auto sum_of(Vector vector) {
  if constexpr (Bit == 0) {
    return vector[0];
  } else {
    return sum_of<Bit / 2>(vector + exchange<Bit>(vector));
  }
}

template <int Bit = kLanes / 2>
HEARTH_INLINE float max_of(Floats vector) {
  if constexpr (Bit == 0) {
    return vector[0];
  } else {
    return max_of<Bit / 2>(greater(vector, exchange<Bit>(vector)));
  }
}

// Adding this leaves a small number's nearest integer in the low bits of the sum.
constexpr float kRounder = 12582912.f;
constexpr float kLog2e = 1.44269504088896341f;

// Two to the power x, within two units in the last place. Exactly 1 at 0, and exactly 0 below
// -64, which keeps slow subnormal numbers out of everything that follows.
HEARTH_INLINE Floats exp2(Floats x) {
  const Floats bounded = lesser(greater(x, splat(-64.f)), splat(126.f));
  const Floats rounded = bounded + kRounder;
  const Floats fraction = bounded - (rounded - kRounder);
  Floats power = splat(1.5403530e-4f);  // Taylor's series: ln(2)^n / n!
  power = multiply_add(power, fraction, splat(1.3333558e-3f));
  power = multiply_add(power, fraction, splat(9.6181291e-3f));
  power = multiply_add(power, fraction, splat(5.5504109e-2f));
  power = multiply_add(power, fraction, splat(2.4022651e-1f));
  power = multiply_add(power, fraction, splat(6.9314718e-1f));
  power = multiply_add(power, fraction, splat(1.f));
  const Floats result = (Floats)((Words)power + ((Words)rounded << 23));
  return x > -64.f ? result : Floats{};
}

// One over the root mean square of `size` values, which zeros pad to `padded`.
HEARTH_INLINE float inverse_rms(const float* values, int size, int padded, float epsilon) {
  Floats squares{};
  for (int i = 0; i < padded; i += kLanes) {
    squares = multiply_add(load(values + i), load(values + i), squares);
  }
  return 1.f / __builtin_sqrtf(sum_of(squares) / size + epsilon);
}
