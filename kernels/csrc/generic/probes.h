// Loops that do only one thing, to find how fast the machine can do it.

int64_t spin_multipliers(int rounds) {
  constexpr int chains = kRegisters >= 32 ? 16 : 10;
  alignas(kLine) static const uint8_t bytes[kLine] = {1};
  const Weights weights = load_int8(bytes);
  Ints sums[chains], x = lane_numbers();
  HEARTH_UNROLL for (int i = 0; i < chains; ++i) sums[i] = x + i;
  for (int round = 0; round < rounds; ++round) {
    HEARTH_UNROLL for (Ints& sum : sums) {
      asm volatile("" : HEARTH_VECTOR_REGISTER(x));  // or the product would be computed once
      sum = dot_int4(sum, weights, x);
    }
  }
  HEARTH_UNROLL for (Ints sum : sums) asm volatile("" : HEARTH_VECTOR_REGISTER(sum));
  return int64_t(rounds) * chains * kLanes * 4;
}

// Reads four streams at once, which is faster than one.
int32_t read_memory(const uint8_t* data, size_t size) {
  constexpr int streams = 4;
  const size_t length = size / streams / kLine * kLine;
  Words total{};
  for (size_t i = 0; i < length; i += kLine) {
    HEARTH_UNROLL for (int stream = 0; stream < streams; ++stream) {
      const uint8_t* line = data + stream * length + i;
      __builtin_prefetch(line + 2048, 0, 3);
      total += (Words)load(reinterpret_cast<const float*>(line));
    }
  }
  return sum_of(total);
}
