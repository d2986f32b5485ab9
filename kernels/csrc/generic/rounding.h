// Rounds weights to four bits when they are packed. A panel's rows lie along the lanes, so every
// array here is [something][32 rows].

constexpr float kCodebookRms = 23;  // of normal values at the scale that the codebook fits best
constexpr float kScalesToTry[] = {0.85f, 1.f, 1.15f};

// Rotates and transposes the rows, and makes each one's largest magnitude 127.
HEARTH_INLINE void rotate_panel(int groups, const float* rows, float* columns, float* row_scale) {
  Floats peaks[kPanel] = {};
  for (int g = 0; g < groups; ++g) {
    for (int row = 0; row < kPanel; ++row) {
      Floats group[kGroupVectors];
      __builtin_memcpy(group, rows + (size_t(row) * groups + g) * kGroup, sizeof group);
      rotate(group);
      for (int i = 0; i < kGroupVectors; ++i) {
        peaks[row] = greater(greater(group[i], -group[i]), peaks[row]);
        float* to = columns + (g * kGroup + i * kLanes) * kPanel + row;
        for (int lane = 0; lane < kLanes; ++lane) to[lane * kPanel] = group[i][lane];
      }
    }
  }
  float factors[kPanel];
  for (int row = 0; row < kPanel; ++row) {
    const float peak = greater(max_of(peaks[row]), 1e-28f);
    factors[row] = 127 / peak, row_scale[row] = peak / (127 * kGroup);
  }
  for (int i = 0; i < groups * kGroup * kPanel; i += kLanes) {
    store(columns + i, load(columns + i) * load(factors + i % kPanel));
  }
}

// to = start + factors @ from, where factors is [outputs][inputs].
HEARTH_INLINE void add_product(const float* start, const float* factors, int outputs, int inputs,
                               const float* from, float* to) {
  for (int lane = 0; lane < kPanel; lane += 2 * kLanes) {
    for (int first = 0; first < outputs; first += kTextQueries) {
      const float* rows[kTextQueries];
      Floats sums[kTextQueries][2] = {};
      HEARTH_UNROLL for (int q = 0; q < kTextQueries; ++q) rows[q] = factors + (first + q) * inputs;
      weighted_sums(rows, from + lane, kPanel, inputs, sums);
      HEARTH_UNROLL for (int q = 0; q < kTextQueries; ++q) {
        HEARTH_UNROLL for (int v = 0; v < 2; ++v) {
          const int index = (first + q) * kPanel + lane + v * kLanes;
          store(to + index, load(start + index) + sums[q][v]);
        }
      }
    }
  }
}

// The nearest of the codebook's positive levels, and which of the eight that is.
HEARTH_INLINE Floats nearest_level(Floats magnitude, Ints& index) {
  Floats level = splat(kCodebook[8]);
  index = Ints{};
  HEARTH_UNROLL for (int code = 9; code < 16; ++code) {
    const Ints is_beyond = magnitude > (kCodebook[code - 1] + kCodebook[code]) / 2.f;
    level = is_beyond ? splat(kCodebook[code]) : level;
    index -= is_beyond;
  }
  return level;
}

// Gives kLanes rows the codes and scale that fit `wanted` best, of a few that are tried, and takes
// what they stand for from `weights`. A word of `codes` has those of four inputs.
HEARTH_INLINE void round_group(const float* wanted, float* weights, Half* scales, int32_t* codes) {
  Floats squares{}, rms{};
  for (int i = 0; i < kGroup; ++i) {
    squares = multiply_add(load(wanted + i * kPanel), load(wanted + i * kPanel), squares);
  }
  for (int lane = 0; lane < kLanes; ++lane) {
    rms[lane] = greater(__builtin_sqrtf(squares[lane] / kGroup), 1e-6f);
  }
  Floats best_fit = splat(-1), best_stretch{}, best_scale{};
  Ints index;
  for (float factor : kScalesToTry) {
    const Floats stretch = kCodebookRms / factor / rms;
    Floats overlap{}, energy{};
    for (int i = 0; i < kGroup; ++i) {
      const Floats x = load(wanted + i * kPanel), magnitude = greater(x, -x);
      const Floats level = nearest_level(magnitude * stretch, index);
      overlap = multiply_add(level, magnitude, overlap);
      energy = multiply_add(level, level, energy);
    }
    const Floats scale = overlap / energy, fit = overlap * scale;  // by least squares
    const Ints is_better = fit > best_fit;
    best_fit = is_better ? fit : best_fit;
    best_stretch = is_better ? stretch : best_stretch;
    best_scale = is_better ? scale : best_scale;
  }
  store(scales, best_scale);
  const Floats scale = load(scales);
  for (int step = 0; step < kGroupSteps; ++step) {
    Ints word{};
    HEARTH_UNROLL for (int i = 0; i < 4; ++i) {
      const int at = (step * 4 + i) * kPanel;
      const Floats x = load(wanted + at);
      const Floats rounded = nearest_level(greater(x, -x) * best_stretch, index) * scale;
      store(weights + at, load(weights + at) - (x < 0.f ? -rounded : rounded));
      word |= (x < 0.f ? 7 - index : 8 + index) << 8 * i;
    }
    __builtin_memcpy(codes + step * kPanel, &word, sizeof word);
  }
}

void round_panel(const Feedback& feedback, const float* rows, float* scratch, uint8_t* panel,
                 float* row_scale) {
  const int rank = feedback.rank;
  float *const errors = scratch, *weights = scratch + rank * kPanel;
  __builtin_memset(errors, 0, rank * kPanel * sizeof(float));
  rotate_panel(feedback.groups, rows, weights, row_scale);
  for (int g = 0; g < feedback.groups; ++g, weights += kGroup * kPanel) {
    const size_t at = size_t(g) * kGroup * rank;
    alignas(kLine) float wanted[kGroup * kPanel];
    Half scales[kPanel];
    int32_t codes[kGroupSteps][kPanel];
    add_product(weights, feedback.gains + at, kGroup, rank, errors, wanted);
    for (int lane = 0; lane < kPanel; lane += kLanes) {
      round_group(wanted + lane, weights + lane, scales + lane, &codes[0][0] + lane);
    }
    add_product(errors, feedback.directions + at, rank, kGroup, weights, errors);

    __builtin_memcpy(panel, scales, sizeof scales);
    panel += sizeof scales;
    for (const auto& step : codes) {
      for (int row = 0; row < kHalfPanel; ++row, panel += sizeof(uint32_t)) {
        const uint32_t both = step[row] | uint32_t(step[row + kHalfPanel]) << 4;
        __builtin_memcpy(panel, &both, sizeof both);
      }
    }
  }
}
