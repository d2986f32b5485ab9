// Gated DeltaNet, a token at a time. A chunked form would need fewer operations, but its numbers
// would depend on where the chunks begin.

void convolve(const DeltaRule& op, const float* const* inputs, float* convolved) {
  const int channels = op.cache.channels, size = op.cache.key_size;
  for (int i = 0; i < channels; i += kLanes) {
    Floats sum{};
    for (int tap = 0; tap < op.cache.taps; ++tap) {
      const Floats weights = load_within(op.convolution + tap * channels, i, channels);
      sum = multiply_add(weights, load_within(inputs[tap], i, channels), sum);
    }
    store_within(convolved, i, channels, times_sigmoid(sum, sum));
  }
  for (int h = 0; h < 2 * op.cache.key_heads; ++h) {
    float* head = convolved + h * size;
    const float length = __builtin_sqrtf(dot(head, head, size) + 1e-6f);
    const float factor = 1.f / (h < op.cache.key_heads ? length * __builtin_sqrtf(size) : length);
    for (int i = 0; i < size; i += kLanes) {
      store_within(head, i, size, load_within(head, i, size) * factor);
    }
  }
}

// What one token does to one value head.
struct DeltaStep {
  const float* query;
  const float* key;
  const float* value;
  float* output;
  float decay;
  float strength;
  float overlap;  // of the query and the key
};

// The state's columns are independent, and lie along the lanes. One pass reads the old state with
// both the key and the query, since q @ S' = decay * (q @ S) + (q . k) * change.
HEARTH_INLINE void advance(const StateCache& cache, const DeltaStep& step, int column,
                           float* __restrict strip) {
  constexpr int width = kStrip / kLanes;
  const int key_size = cache.key_size;
  const Floats decay = splat(step.decay);
  Floats recalled[width] = {}, answered[width] = {}, change[width];
  for (int d = 0; d < key_size; ++d) {
    const Floats key = splat(step.key[d]), query = splat(step.query[d]);
    HEARTH_UNROLL for (int v = 0; v < width; ++v) {
      const Floats state = load(strip + d * kStrip + v * kLanes);
      recalled[v] = multiply_add(key, state, recalled[v]);
      answered[v] = multiply_add(query, state, answered[v]);
    }
  }
  HEARTH_UNROLL for (int v = 0; v < width; ++v) {
    const int start = column + v * kLanes;
    const Floats value = load_within(step.value, start, cache.value_size);
    change[v] = (value - recalled[v] * decay) * step.strength;
    store_within(step.output, start, cache.value_size,
                 multiply_add(change[v], splat(step.overlap), answered[v] * decay));
  }
  for (int d = 0; d < key_size; ++d) {
    const Floats key = splat(step.key[d]);
    HEARTH_UNROLL for (int v = 0; v < width; ++v) {
      float* state = strip + d * kStrip + v * kLanes;
      store(state, multiply_add(key, change[v], load(state) * decay));
    }
  }
}

void recur(const DeltaRule& op, const float* convolved, int head, int row, int tokens,
           float* state) {
  constexpr int stretch = 16;  // tokens for which a strip stays in the nearest cache
  const StateCache& cache = op.cache;
  const int keys = cache.key_heads * cache.key_size;
  const int key_head = head / (cache.value_heads / cache.key_heads);
  for (int first = 0; first < tokens; first += stretch) {
    const int count = lesser(stretch, tokens - first);
    DeltaStep steps[stretch];
    for (int t = 0; t < count; ++t) {
      const size_t own = row + first + t;
      const float* qkv = convolved + own * cache.channels;
      const float *query = qkv + key_head * cache.key_size, *key = query + keys;
      const float* gates = op.gates + own * op.gate_stride + head;
      const float a = gates[cache.value_heads] + op.biases[head];
      const float exponent = op.rates[head] * (a > 20 ? a : __builtin_log1pf(__builtin_expf(a)));
      steps[t] = {query,
                  key,
                  qkv + 2 * keys + head * cache.value_size,
                  op.output + own * op.output_stride + head * cache.value_size,
                  exponent > 44 ? 0 : __builtin_expf(-exponent),  // subnormal numbers are slow
                  times_sigmoid(splat(1.f), splat(gates[0]))[0],
                  dot(query, key, cache.key_size)};
    }
    for (int column = 0; column < cache.value_size; column += kStrip) {
      for (int t = 0; t < count; ++t) {
        advance(cache, steps[t], column, state + column * cache.key_size);
      }
    }
  }
}
