// Products with the weights of blocks.h.
//
// The instruction set supplies as_weights (four inputs of kLanes rows, from their bytes), look_up
// (each byte's entry in a table of 16) and load_bytes (kLanes signed bytes, widened).

// One dot product serves every coding, unless the instruction set has a better one for each.
#ifndef HEARTH_OWN_BLOCK_DOTS
HEARTH_INLINE Ints dot_bytes(Ints sums, Weights weights, Ints x) {
  return dot_int8(sums, weights, x);
}

HEARTH_INLINE Ints dot_twice(Ints sums, Weights first, Ints x, Weights second, Ints y) {
  return dot_int8(dot_int8(sums, first, x), second, y);
}

HEARTH_INLINE Ints dot_nibbles(Ints sums, Weights weights, Ints x) {
  return dot_int8(sums, weights, x);
}

HEARTH_INLINE Ints finish_nibbles(Ints sums) { return sums; }
#endif

constexpr int kSlabSteps = kSlab / 4;

HEARTH_INLINE Words load_words(const uint8_t* from) {
  Words vector;
  __builtin_memcpy(&vector, from, sizeof vector);
  return vector;
}

HEARTH_INLINE Ints load_four(const int8_t* from) {
  int32_t four;
  __builtin_memcpy(&four, from, sizeof four);
  return four + Ints{};
}

// Of kLanes rows from `row` on. `units` is read only for Scaling::Multiple.
HEARTH_INLINE Floats load_scales(Scaling scaling, const uint8_t* from, const Half* units, int row) {
  if (scaling == Scaling::Multiple) {
    return __builtin_convertvector(load_bytes(from + row), Floats) * load(units + row);
  }
  if (scaling == Scaling::Half) return load(reinterpret_cast<const Half*>(from) + row);
  if (scaling == Scaling::Exponent) return (Floats)(((Words)load_bytes(from + row) & 255) << 23);
  return load(reinterpret_cast<const float*>(from) + row);
}

// What the instruction set's dot products see, less the code or level that a weight has.
template <Coding C>
constexpr int kCodeBias = C == Coding::Int8     ? kInt8Bias - 128
                          : C == Coding::Table8 ? kInt8Bias
                                                : 0;

// One step's weights for the rows from `lane` on, in one half of the panel.
template <Coding C>
HEARTH_INLINE Weights load_codes(const uint8_t* slab, int step, int half, int lane,
                                 const uint8_t* levels) {
  if constexpr (C == Coding::Int8) {
    return load_int8(slab + (step * kPanel + half * kHalfPanel + lane) * 4);
  } else {
    const auto line = [&](int index) { return load_words(slab + (index * kHalfPanel + lane) * 4); };
    Words codes = line(step) >> 4 * half & 0x0f0f0f0f;
    if constexpr (C == Coding::Int5 || C == Coding::Int6) {
      constexpr int kExtra = C == Coding::Int5 ? 1 : 2;
      const int place = (2 * step + half) * kExtra, shift = place % 8;
      const Words extra = line(kSlabSteps + place / 8);
      codes |= (shift < 4 ? extra << (4 - shift) : extra >> (shift - 4)) &
               (kExtra == 1 ? 0x10101010 : 0x30303030);
    }
    if constexpr (C == Coding::Table6 || C == Coding::Table8) {
      return as_weights(look_up(levels, (Ints)codes));
    }
    return as_weights((Ints)codes);
  }
}

template <Coding C, int Tokens>
HEARTH_INLINE void multiply_slab(const uint8_t* slab, int lane, const uint8_t* levels,
                                 const int8_t* values, size_t token_bytes,
                                 Ints (&dots)[2][Tokens]) {
  constexpr bool kBytes = C == Coding::Int8 || C == Coding::Table8;
  constexpr int kAtOnce = kBytes || C == Coding::Int4 ? 1 : 2;
  HEARTH_UNROLL for (int step = 0; step < kSlabSteps; step += kAtOnce) {
    Weights weights[2][kAtOnce];
    HEARTH_UNROLL for (int i = 0; i < 2 * kAtOnce; ++i) {
      weights[i % 2][i / 2] = load_codes<C>(slab, step + i / 2, i % 2, lane, levels);
    }
    HEARTH_UNROLL for (int t = 0; t < Tokens; ++t) {
      const Ints x = load_four(values + t * token_bytes + step * 4);
      HEARTH_UNROLL for (int half = 0; half < 2; ++half) {
        Ints& sums = dots[half][t];
        if constexpr (kAtOnce == 2) {
          const Ints y = load_four(values + t * token_bytes + step * 4 + 4);
          sums = dot_twice(sums, weights[half][0], x, weights[half][1], y);
        } else if constexpr (kBytes) {
          sums = dot_bytes(sums, weights[half][0], x);
        } else {
          sums = dot_nibbles(sums, weights[half][0], x);
        }
      }
    }
  }
}

template <Coding C, int Tokens>
__attribute__((noinline)) void multiply_block_tile(const Linear& op, const void* prepared, int row,
                                                   int panel, Prefetch<true> prefetch) {
  constexpr int kGroupSlabs = kGroup / kSlab, kPasses = kHalfPanel / kLanes;
  constexpr int kLines = (slab_bytes(C) / kLine + kPasses) / kPasses;
  const BlockPanel& form = op.block_panels[panel];
  const Scaling scaling = form.scaling;
  const int slabs = form.block / kSlab, kinds = 1 + form.has_offsets;
  const int blocks = op.groups * (kGroup / kInputBlock), scale_size = scale_bytes(scaling);
  const int group_scales = kGroupSlabs / slabs * kinds * scale_size;
  const Floats zero = splat(-float(form.zero + kCodeBias<C>));
  alignas(16) uint8_t levels[16];
  for (int i = 0; i < 16; ++i) levels[i] = uint8_t(form.levels[i] + kCodeBias<C>);

  alignas(kLine) float sums[Tokens][kPanel] = {};
  const InputBlock* inputs = static_cast<const InputBlock*>(prepared) + size_t(row) * blocks;
  const uint8_t* codes = op.weights + form.start;
  const Half* units = nullptr;
  for (int g = 0; g < op.groups; ++g, inputs += kGroup / kInputBlock) {
    if (scaling == Scaling::Multiple && g % kUnitGroups == 0) {
      units = reinterpret_cast<const Half*>(codes);
      codes += kinds * kPanel * sizeof(Half);
    }
    const uint8_t* scales = codes;
    codes += group_scales;
    for (int first = 0; first < kGroupSlabs; first += slabs) {
      const InputBlock* input = inputs + first / 2;
      const int part = slabs == 2 ? 2 : first % 2;
      for (int lane = 0; lane < kHalfPanel; lane += kLanes) {
        Ints dots[2][Tokens] = {};
        int slab = 0;
        do {
          prefetch.stride > kLine ? prefetch.fetch<kLines, 3>() : prefetch.fetch<1, 2>();
          multiply_slab<C>(codes + slab * slab_bytes(C), lane, levels,
                           input->values + (first % 2 + slab) * kSlab, blocks * sizeof(InputBlock),
                           dots);
        } while (++slab < slabs);
        HEARTH_UNROLL for (int half = 0; half < 2; ++half) {
          const int at = half * kHalfPanel + lane;
          const Floats scale = load_scales(scaling, scales, units, at);
          Floats offset = scale * zero;
          if (kinds == 2)
            offset += load_scales(scaling, scales + scale_size, units ? units + kPanel : units, at);
          HEARTH_UNROLL for (int t = 0; t < Tokens; ++t) {
            const InputBlock& x = input[t * blocks];
            const Ints sum = C == Coding::Int4 ? finish_nibbles(dots[half][t]) : dots[half][t];
            const Floats dot = __builtin_convertvector(sum, Floats);
            const Floats value = multiply_add(dot, scale, offset * x.sums[part]);
            store(sums[t] + at, multiply_add(value, splat(x.scale), load(sums[t] + at)));
          }
        }
      }
      codes += slabs * slab_bytes(C);
      scales += kinds * scale_size;
    }
  }
  for (int t = 0; t < Tokens; ++t) write_output(op, row + t, panel, sums[t]);
}

// Tiles have kTileTokens or at most four, as each size is compiled once for every coding.
template <Coding C>
void multiply_block_panel(const Linear& op, const void* prepared, int rows, int panel,
                          const uint8_t* next) {
  const size_t bytes = op.panel(panel + 1) - op.panel(panel);
  const int tiles = rows / kTileTokens + (rows % kTileTokens + 3) / 4;
  const size_t fetches = size_t(tiles) * op.groups * (kGroup / kSlab) * (kHalfPanel / kLanes);
  if (tiles == 1) next = op.panel(panel) + kFetchDistance;
  for (int tile = 0, row = 0; tile < tiles; ++tile) {
    const Prefetch<true> prefetch{next + tile * bytes / tiles, (bytes + fetches - 1) / fetches};
    if (rows - row >= kTileTokens) {
      multiply_block_tile<C, kTileTokens>(op, prepared, row, panel, prefetch);
      row += kTileTokens;
    } else {
      with_count<4>(rows - row, [&](auto count) {
        multiply_block_tile<C, decltype(count)::value>(op, prepared, row, panel, prefetch);
      });
      row += 4;
    }
  }
}

void multiply_blocks(const Linear& op, const void* prepared, int rows, int panel,
                     const uint8_t* next) {
  with_count<kCodings>(int(op.block_panels[panel].coding) + 1, [&](auto count) {
    multiply_block_panel<Coding(decltype(count)::value - 1)>(op, prepared, rows, panel, next);
  });
}
