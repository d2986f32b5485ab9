// A token's way into a matrix product: RMS norm, column scale, rotation and rounding, in one pass.

constexpr int kGroupVectors = kGroup / kLanes;

template <int Bit = 1>
HEARTH_INLINE Floats rotate_lanes(Floats vector) {
  if constexpr (Bit == kLanes) {
    return vector;
  } else {
    const Floats sign = (lane_numbers() & Bit) == 0 ? splat(1.f) : splat(-1.f);
    return rotate_lanes<Bit * 2>(multiply_add(vector, sign, exchange<Bit>(vector)));
  }
}

// The Walsh-Hadamard transform of a group. It spreads an outlier over all 64 values, so that the
// others are not rounded away. The weights were given the inverse when they were packed.
HEARTH_INLINE void rotate(Floats (&group)[kGroupVectors]) {
  HEARTH_UNROLL for (Floats& vector : group) vector = rotate_lanes(vector);
  HEARTH_UNROLL for (int bit = 1; bit < kGroupVectors; bit *= 2) {
    HEARTH_UNROLL for (int i = 0; i < kGroupVectors; ++i) {
      if (i & bit) continue;
      const Floats a = group[i], b = group[i | bit];
      group[i] = a + b;
      group[i | bit] = a - b;
    }
  }
}

HEARTH_INLINE void quantize(const Floats (&group)[kGroupVectors], float factor, int weight_bias,
                            QuantizedGroup& out) {
  Floats peaks = splat(1e-30f);
  HEARTH_UNROLL for (Floats vector : group) peaks = greater(greater(vector, -vector), peaks);
  const float peak = max_of(peaks);
  const Floats to_integer = splat(127.f / peak);
  Ints total{};
  HEARTH_UNROLL for (int i = 0; i < kGroupVectors; ++i) {
    const Floats rounded = multiply_add(group[i], to_integer, splat(kRounder));
    const Ints integers = (Ints)((Words)rounded << 24) >> 24;
    store_bytes(out.values + i * kLanes, integers);
    total += integers;
  }
  out.scale = peak * (factor / 127.f);
  out.offset = -weight_bias * sum_of(total);
}

// For weights that were not rotated. An outlier then spoils only the values that share its scale.
HEARTH_INLINE void quantize_block(const Linear& op, const float* input, int first, float factor,
                                  InputBlock& out) {
  constexpr int kVectors = kInputBlock / kLanes;
  Floats values[kVectors], peaks = splat(1e-30f);
  HEARTH_UNROLL for (int i = 0; i < kVectors; ++i) {
    values[i] = load(input + first + i * kLanes) * load(op.column_scale + first + i * kLanes);
    peaks = greater(greater(values[i], -values[i]), peaks);
  }
  const float peak = max_of(peaks);
  Ints totals[2] = {};
  HEARTH_UNROLL for (int i = 0; i < kVectors; ++i) {
    const Floats rounded = multiply_add(values[i], splat(127.f / peak), splat(kRounder));
    const Ints integers = (Ints)((Words)rounded << 24) >> 24;
    store_bytes(out.values + i * kLanes, integers);
    totals[i * kLanes / kSlab] += integers;
  }
  out.scale = peak * (factor / 127.f);
  out.sums[0] = sum_of(totals[0]);
  out.sums[1] = sum_of(totals[1]);
  out.sums[2] = out.sums[0] + out.sums[1];
}

void prepare(const Linear& op, int row, void* prepared) {
  const int width = op.groups * kGroup;
  const float* input = op.input + size_t(row) * width;
  const float factor = op.norm_size ? inverse_rms(input, op.norm_size, width, op.norm_epsilon) : 1;
  if (op.format == Format::Float32) {
    float* out = static_cast<float*>(prepared) + size_t(row) * width;
    for (int i = 0; i < width; i += kLanes) {
      store(out + i, load(input + i) * factor * load(op.column_scale + i));
    }
    return;
  }
  if (op.format == Format::Blocks) {
    InputBlock* out = static_cast<InputBlock*>(prepared) + size_t(row) * (width / kInputBlock);
    for (int i = 0; i < width; i += kInputBlock) quantize_block(op, input, i, factor, *out++);
    return;
  }
  QuantizedGroup* out = static_cast<QuantizedGroup*>(prepared) + size_t(row) * op.groups;
  const int weight_bias = op.format == Format::Int8 ? kInt8Bias : kInt4Bias;
  for (int g = 0; g < op.groups; ++g) {
    Floats group[kGroupVectors];
    HEARTH_UNROLL for (int i = 0; i < kGroupVectors; ++i) {
      const int column = g * kGroup + i * kLanes;
      group[i] = load(input + column) * load(op.column_scale + column);
    }
    rotate(group);
    quantize(group, factor, weight_bias, out[g]);
  }
}
