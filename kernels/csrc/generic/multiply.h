// Matrix products. A tile is one panel of weights times a few tokens, held in registers.
//
// The instruction set supplies kTileTokens, load_int8, load_int7 and load_int4 (four inputs of
// kLanes rows) and dot_int8 and dot_int4 (those, times four activations, added to each row's sum).
// The levels of four-bit codes have seven bits, so dot_int4 serves both.

constexpr int kLine = 64;
constexpr int kFetchDistance = 4096;
constexpr int kGroupSteps = kGroup / 4;

// Fetches weights before they are needed, a little at a time, so memory and arithmetic overlap.
// A small batch waits for memory and fetches at every step; a large one once for each group.
template <bool EveryStep>
struct Prefetch {
  const uint8_t* next;
  size_t stride;

  template <int Lines>
  HEARTH_INLINE void at_step() {
    if constexpr (EveryStep) fetch<Lines, 3>();
  }

  HEARTH_INLINE void at_group() {
    if constexpr (!EveryStep) fetch<4, 2>();
  }

  template <int Lines, int Locality>
  HEARTH_INLINE void fetch() {
    HEARTH_UNROLL for (int line = 0; line < Lines; ++line) {
      __builtin_prefetch(next + line * kLine, 0, Locality);
    }
    next += stride;
  }
};

template <int Tokens>
HEARTH_INLINE void multiply_floats(const Linear& op, const float* weights, const float* input,
                                   float (&sums)[Tokens][kPanel]) {
  const int width = op.groups * kGroup;
  for (int lane = 0; lane < kHalfPanel; lane += kLanes) {
    Floats low[Tokens] = {}, high[Tokens] = {};
    for (int k = 0; k < width; ++k) {
      const float* column = weights + k * kPanel + lane;
      const Floats first = load(column), second = load(column + kHalfPanel);
      HEARTH_UNROLL for (int t = 0; t < Tokens; ++t) {
        const Floats x = splat(input[t * width + k]);
        low[t] = multiply_add(first, x, low[t]);
        high[t] = multiply_add(second, x, high[t]);
      }
    }
    HEARTH_UNROLL for (int t = 0; t < Tokens; ++t) {
      store(sums[t] + lane, low[t]);
      store(sums[t] + lane + kHalfPanel, high[t]);
    }
  }
}

// Adds one group's share to the sums of rows `lane` onwards, in both halves of the panel.
template <Format F, int Tokens, typename Fetch>
HEARTH_INLINE void multiply_group(const uint8_t* weights, const QuantizedGroup* input, int groups,
                                  int lane, Fetch& prefetch, float (&sums)[Tokens][kPanel]) {
  Ints low[Tokens], high[Tokens];
  HEARTH_UNROLL for (int t = 0; t < Tokens; ++t) {
    low[t] = high[t] = input[t * groups].offset + Ints{};
  }
  prefetch.at_group();
  for (int step = 0; step < kGroupSteps; ++step) {
    Weights first, second;
    if constexpr (F != Format::Int4) {
      constexpr auto load_row = F == Format::Int8 ? load_int8 : load_int7;
      first = load_row(weights + (step * kPanel + lane) * 4);
      second = load_row(weights + (step * kPanel + lane + kHalfPanel) * 4);
      prefetch.template at_step<kLanes == 16 ? 2 : 1>();
    } else {
      load_int4(weights + kPanel * sizeof(Half) + (step * kHalfPanel + lane) * 4, first, second);
      prefetch.template at_step<1>();
    }
    HEARTH_UNROLL for (int t = 0; t < Tokens; ++t) {
      int32_t four;
      __builtin_memcpy(&four, input[t * groups].values + step * 4, sizeof four);
      const Ints x = four + Ints{};
      low[t] = F == Format::Int8 ? dot_int8(low[t], first, x) : dot_int4(low[t], first, x);
      high[t] = F == Format::Int8 ? dot_int8(high[t], second, x) : dot_int4(high[t], second, x);
    }
  }
  const auto add = [&](int t, int row, Ints dots) {
    Floats value = __builtin_convertvector(dots, Floats);
    if constexpr (F == Format::Int4) value *= load(reinterpret_cast<const Half*>(weights) + row);
    store(sums[t] + row, multiply_add(value, splat(input[t * groups].scale), load(sums[t] + row)));
  };
  if constexpr (F == Format::Int4) prefetch.template at_step<1>();
  HEARTH_UNROLL for (int t = 0; t < Tokens; ++t) {
    add(t, lane, low[t]);
    add(t, lane + kHalfPanel, high[t]);
  }
}

HEARTH_INLINE void write_output(const Linear& op, int row, int panel, const float* sums) {
  const auto product = [&](int lane) {
    const int index = panel * kPanel + lane;
    const Floats value = load(sums + lane) * load(op.row_scale + index);
    return op.bias ? value + load(op.bias + index) : value;
  };
  const size_t start = size_t(row) * op.output_stride + panel * (op.gated ? kHalfPanel : kPanel);
  if (op.gated) {
    for (int lane = 0; lane < kHalfPanel; lane += kLanes) {
      const Floats gates = product(lane), up = product(lane + kHalfPanel);
      store(op.output + start + lane, gate(op.activation, gates, up));
    }
    return;
  }
  for (int lane = 0; lane < kPanel; lane += kLanes) {
    const Floats value = product(lane);
    store(op.output + start + lane, op.residual ? value + load(op.residual + start + lane) : value);
  }
}

template <Format F, int Tokens, typename Fetch>
__attribute__((noinline)) void multiply_tile(const Linear& op, const void* prepared, int row,
                                             int panel, Fetch prefetch) {
  const int groups = op.groups;
  const uint8_t* weights = op.weights + size_t(panel) * groups * group_bytes(F);
  alignas(kLine) float sums[Tokens][kPanel] = {};
  if constexpr (F == Format::Float32) {
    const float* input = static_cast<const float*>(prepared) + size_t(row) * groups * kGroup;
    multiply_floats(op, reinterpret_cast<const float*>(weights), input, sums);
  } else {
    const QuantizedGroup* input =
        static_cast<const QuantizedGroup*>(prepared) + size_t(row) * groups;
    for (int g = 0; g < groups; ++g, weights += group_bytes(F)) {
      for (int lane = 0; lane < kHalfPanel; lane += kLanes) {
        multiply_group<F>(weights, input + g, groups, lane, prefetch, sums);
      }
    }
  }
  for (int t = 0; t < Tokens; ++t) write_output(op, row + t, panel, sums[t]);
}

template <Format F>
void multiply_panel(const Linear& op, const void* prepared, int rows, int panel,
                    const uint8_t* next) {
  const size_t panel_bytes = op.groups * group_bytes(F);
  const int tiles = (rows + kTileTokens - 1) / kTileTokens;
  const bool is_large = tiles >= 8;
  // Each tile fetches an equal share of the next panel. A lone tile stays just ahead of itself.
  const size_t steps = is_large ? 1 : kGroupSteps + (F == Format::Int4);
  const size_t fetches = tiles * steps * (kHalfPanel / kLanes);
  const size_t stride = (group_bytes(F) + fetches - 1) / fetches;
  if (tiles == 1) next = op.weights + panel * panel_bytes + kFetchDistance;
  for (int tile = 0, row = 0; row < rows; ++tile) {
    const uint8_t* share = next + tile * panel_bytes / tiles;
    const int tokens = is_large ? lesser(kTileTokens, rows - row) : (rows - row) / (tiles - tile);
    if (is_large && tokens == kTileTokens) {
      multiply_tile<F, kTileTokens>(op, prepared, row, panel, Prefetch<false>{share, stride});
    } else {
      with_count<kTileTokens>(tokens, [&](auto count) {
        constexpr int constant = decltype(count)::value;
        const Prefetch<true> prefetch{share, is_large ? stride / kGroupSteps : stride};
        multiply_tile<F, constant>(op, prepared, row, panel, prefetch);
      });
    }
    row += tokens;
  }
}

void multiply_blocks(const Linear& op, const void* prepared, int rows, int panel,
                     const uint8_t* next);

void multiply(const Linear& op, const void* prepared, int rows, int panel, const uint8_t* next) {
  switch (op.format) {
    case Format::Float32:
      return multiply_panel<Format::Float32>(op, prepared, rows, panel, next);
    case Format::Int8:
      return multiply_panel<Format::Int8>(op, prepared, rows, panel, next);
    case Format::Int7:
      return multiply_panel<Format::Int7>(op, prepared, rows, panel, next);
    case Format::Int4:
      return multiply_panel<Format::Int4>(op, prepared, rows, panel, next);
    case Format::Blocks:
      return multiply_blocks(op, prepared, rows, panel, next);
  }
}
