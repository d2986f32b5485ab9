// The passes over a whole vocabulary that sampling needs.

// The first of the largest values.
int argmax(const float* values, int size) {
  constexpr int stretch = 256;
  float best = -kInfinity;
  int best_start = 0;
  for (int start = 0; start < size; start += stretch) {
    Floats peaks = splat(-kInfinity);
    for (int i = start; i < lesser(start + stretch, size); i += kLanes) {
      peaks = greater(load_within(values, i, size, -kInfinity), peaks);
    }
    if (const float peak = max_of(peaks); peak > best) best = peak, best_start = start;
  }
  for (int i = best_start; i < size; ++i) {
    if (values[i] == best) return i;
  }
  return 0;  // nothing but NaN
}

// The finalizer of MurmurHash3.
HEARTH_INLINE Words scramble(Words x) {
  x = (x ^ (x >> 16)) * 0x85ebca6bu;
  x = (x ^ (x >> 13)) * 0xc2b2ae35u;
  return x ^ (x >> 16);
}

void weigh(const float* logits, int size, float max, float temperature, uint64_t key,
           float* weights, float* arrivals) {
  const float scale = kLog2e / temperature;
  for (int i = 0; i < size; i += kLanes) {
    store(weights + i, exp2((load_within(logits, i, size, -kInfinity) - max) * scale));
    const Words tokens = (Words)(lane_numbers() + i);
    const Words noise = scramble(scramble(tokens ^ uint32_t(key)) + uint32_t(key >> 32));
    store(arrivals + i, (__builtin_convertvector((Ints)(noise >> 1), Floats) + 0.5f) * 0x1p-31f);
  }
}

float sum_above(const float* weights, int size, float floor) {
  Floats total{};
  for (int i = 0; i < size; i += kLanes) {
    const Floats vector = load(weights + i);
    total += vector > floor ? vector : Floats{};
  }
  return sum_of(total);
}
