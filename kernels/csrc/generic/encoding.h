// What BERT's layers need besides matrix products.

void layer_norm(const LayerNorm& norm, float* rows, int count, int width) {
  for (float* row = rows; row < rows + size_t(count) * width; row += width) {
    Floats total{};
    for (int i = 0; i < width; i += kLanes) total += load(row + i);
    const float mean = sum_of(total) / width;
    for (int i = 0; i < width; i += kLanes) store(row + i, load(row + i) - mean);
    const float factor = inverse_rms(row, width, width, norm.epsilon);
    for (int i = 0; i < width; i += kLanes) {
      const Floats normal = load(row + i) * factor;
      store(row + i, multiply_add(normal, load(norm.scale + i), load(norm.shift + i)));
    }
  }
}

// The normal distribution's tail is Abramowitz and Stegun's 26.2.17, good to 1e-7.
void gelu(float* values, size_t size) {
  for (size_t i = 0; i < size; i += kLanes) {
    const Floats x = load(values + i), distance = greater(x, -x);
    const Floats t = 1.f / multiply_add(distance, splat(0.2316419f), splat(1.f));
    Floats series = splat(1.330274429f);
    series = multiply_add(series, t, splat(-1.821255978f));
    series = multiply_add(series, t, splat(1.781477937f));
    series = multiply_add(series, t, splat(-0.356563782f));
    series = multiply_add(series, t, splat(0.319381530f));
    const Floats density = exp2(x * x * (-kLog2e / 2)) * 0.3989422804f;
    store(values + i, greater(x, Floats{}) - distance * density * series * t);
  }
}

// sums[q] = the sum over i < count of factors[q][i] * (Vectors vectors at rows + i * stride).
template <int Vectors>
HEARTH_INLINE void weighted_sums(const float* const (&factors)[kTextQueries], const float* rows,
                                 size_t stride, int count, Floats (&sums)[kTextQueries][Vectors]) {
  for (int i = 0; i < count; ++i, rows += stride) {
    HEARTH_UNROLL for (int q = 0; q < kTextQueries; ++q) {
      HEARTH_UNROLL for (int v = 0; v < Vectors; ++v) {
        sums[q][v] = multiply_add(load(rows + v * kLanes), splat(factors[q][i]), sums[q][v]);
      }
    }
  }
}

// Turns scores, in units of log 2, into weights that are not yet divided by the sum it returns.
HEARTH_INLINE float exponentiate(float* scores, int count, int padded) {
  for (int i = count; i < padded; ++i) scores[i] = -kInfinity;
  Floats peaks = splat(-kInfinity), total{};
  for (int i = 0; i < padded; i += kLanes) peaks = greater(load(scores + i), peaks);
  const float peak = max_of(peaks);
  for (int i = 0; i < padded; i += kLanes) {
    const Floats weights = exp2(load(scores + i) - peak);
    store(scores + i, weights);
    total += weights;
  }
  return sum_of(total);
}

void attend_text(const TextHead& head, float* scratch) {
  const int tokens = head.tokens, padded = (tokens + kTextUnit - 1) / kTextUnit * kTextUnit;
  const size_t stride = size_t(3) * head.width;
  const float factor = kLog2e / __builtin_sqrtf(head.size);
  float* const keys = scratch;  // [size][padded], so that a vector holds many tokens
  float* const scores = scratch + size_t(head.size) * padded;
  for (int d = 0; d < head.size; ++d) {
    const float* from = head.qkv + head.width + d;
    for (int t = 0; t < padded; ++t) keys[d * padded + t] = t < tokens ? from[t * stride] : 0;
  }

  for (int first = 0; first < tokens; first += kTextQueries) {
    const float *queries[kTextQueries], *weights[kTextQueries];
    for (int q = 0; q < kTextQueries; ++q) {
      queries[q] = head.qkv + lesser(first + q, tokens - 1) * stride;
      weights[q] = scores + q * padded;
    }
    for (int t = 0; t < padded; t += 2 * kLanes) {
      Floats sums[kTextQueries][2] = {};
      weighted_sums(queries, keys + t, padded, head.size, sums);
      HEARTH_UNROLL for (int q = 0; q < kTextQueries; ++q) {
        store(scores + q * padded + t, sums[q][0] * factor);
        store(scores + q * padded + t + kLanes, sums[q][1] * factor);
      }
    }
    float totals[kTextQueries];
    for (int q = 0; q < kTextQueries; ++q) {
      totals[q] = exponentiate(scores + q * padded, tokens, padded);
    }
    for (int d = 0; d < head.size; d += 2 * kLanes) {
      Floats sums[kTextQueries][2] = {};
      weighted_sums(weights, head.qkv + 2 * head.width + d, stride, tokens, sums);
      HEARTH_UNROLL for (int q = 0; q < kTextQueries; ++q) {
        if (first + q >= tokens) break;
        float* const output = head.output + size_t(first + q) * head.width + d;
        store(output, sums[q][0] / totals[q]);
        store(output + kLanes, sums[q][1] / totals[q]);
      }
    }
  }
}
