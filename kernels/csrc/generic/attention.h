// Paged attention. The queries of a tile are the rows of two small matrix products per chunk of
// positions: one with the keys, whose lanes are positions, and one with the values, whose lanes
// are dimensions. Neither adds across lanes, so no sum depends on the tile's shape.

constexpr int kQueryRows = 6;
constexpr int kChunkBlocks = kChunk / kBlock;

// As many vectors beside each query as the registers hold.
template <int Rows>
constexpr int kWidth = kRegisters >= 32 || Rows <= 2 ? 4 : 2;

template <typename Element>
HEARTH_INLINE Element* keys_of(const Attention& op, int block, int kv_head) {
  const KvCache& cache = op.cache;
  const size_t page = size_t(op.layer) * cache.kv_heads + kv_head;
  return reinterpret_cast<Element*>(cache.data + block * cache.block_bytes) +
         page * 2 * kBlock * cache.padded_head_size;
}

// The first position that a token's window shows it.
HEARTH_INLINE int horizon(const Attention& op, int position) {
  return op.window ? greater(0, position + 1 - op.window) : 0;
}

// Normalizes one head if asked to, and turns each pair of its dimensions by the position's angle.
HEARTH_INLINE void apply_rope(const Attention& op, float* __restrict head, const float* norm,
                              const float* __restrict rotation, float scale) {
  const int size = op.cache.head_size, pairs = size / 2;
  if (norm) {
    float squares = 0;
    for (int d = 0; d < size; ++d) squares += head[d] * head[d];
    const float factor = 1.f / __builtin_sqrtf(squares / size + op.norm_epsilon);
    for (int d = 0; d < size; ++d) head[d] = head[d] * factor * norm[d];
  }
  for (int d = 0; d < pairs; ++d) {
    const float a = head[d], b = head[d + pairs], cos = rotation[d], sin = rotation[d + pairs];
    head[d] = (a * cos - b * sin) * scale;
    head[d + pairs] = (b * cos + a * sin) * scale;
  }
}

template <typename Element>
HEARTH_INLINE void convert_head(const KvCache& cache, const float* head, Element* to) {
  int d = 0;
  for (; d + kLanes <= cache.head_size; d += kLanes) store(to + d, load(head + d));
  if (d == cache.head_size) return;
  float rest[kLanes] = {};
  __builtin_memcpy(rest, head + d, (cache.head_size - d) * sizeof(float));
  store(to + d, load(rest));
}

template <typename Element>
void store_token(const Attention& op, int row, int block, int slot, const float* rotation) {
  const KvCache& cache = op.cache;
  const int size = cache.head_size;
  float* queries = op.qkv + size_t(row) * op.qkv_stride;
  // Scores are in powers of two.
  const float scale = kLog2e / __builtin_sqrtf(size) * op.score_factor;
  for (int h = 0; h < cache.heads; ++h) {
    apply_rope(op, queries + h * size, op.query_norm, rotation, scale);
  }
  for (int h = 0; h < cache.kv_heads; ++h) {
    float* key = queries + (cache.heads + h) * size;
    apply_rope(op, key, op.key_norm, rotation, 1.f);
    Element converted[kMaxHeadSize];
    convert_head(cache, key, converted);
    Element* keys = keys_of<Element>(op, block, h);
    for (int d = 0; d < size; ++d) keys[d * kBlock + slot] = converted[d];
    convert_head(cache, key + cache.kv_heads * size,
                 keys + (kBlock + slot) * cache.padded_head_size);
  }
}

void store_kv(const Attention& op, int row, int block, int slot, const float* rotation) {
  (op.cache.half ? store_token<Half> : store_token<float>)(op, row, block, slot, rotation);
}

// The blocks of a chunk and of the one after it. Past the sequence's end, its last block stands in.
template <typename Element>
struct ChunkPages {
  const Element* keys[2 * kChunkBlocks];
  int head_size;
  int padded_head_size;
};

template <int Rows, bool Fetch, typename Element>
HEARTH_INLINE void score(const ChunkPages<Element>& pages, const float* const* queries, int length,
                         float (&scores)[Rows][kChunk]) {
  constexpr int width = kWidth<Rows>;
  for (int start = 0; start < length; start += width * kLanes) {
    const Element* keys[width];
    HEARTH_UNROLL for (int v = 0; v < width; ++v) {
      const int position = start + v * kLanes;
      keys[v] = pages.keys[position / kBlock] + position % kBlock;
    }
    Floats sums[Rows][width] = {};
    for (int d = 0; d < pages.head_size; ++d) {
      Floats key[width];
      HEARTH_UNROLL for (int v = 0; v < width; ++v) {
        key[v] = load(keys[v] + d * kBlock);
        if (Fetch && v * kLanes % kBlock == 0) {  // the same block's values
          __builtin_prefetch(keys[v] + (pages.padded_head_size + d) * kBlock);
        }
      }
      HEARTH_UNROLL for (int r = 0; r < Rows; ++r) {
        const Floats query = splat(queries[r][d]);
        HEARTH_UNROLL for (int v = 0; v < width; ++v) {
          sums[r][v] = multiply_add(query, key[v], sums[r][v]);
        }
      }
    }
    HEARTH_UNROLL for (int r = 0; r < Rows; ++r) {
      HEARTH_UNROLL for (int v = 0; v < width; ++v)
          store(scores[r] + start + v * kLanes, sums[r][v]);
    }
  }
}

// The positions of a chunk that one query sees. There is at least one.
struct Sight {
  int begin;
  int end;
};

// Turns the scores in sight into weights, and the rest of `length` into exact zeros.
HEARTH_INLINE PartialSoftmax soften(float* scores, Sight sight, int length) {
  for (int i = 0; i < sight.begin; ++i) scores[i] = -kInfinity;
  Floats peaks = splat(-kInfinity), total{};
  for (int i = 0; i < length; i += kLanes) {
    Floats vector = load(scores + i);
    if (i + kLanes > sight.end) {
      vector = lane_numbers() + i < sight.end ? vector : splat(-kInfinity);
      store(scores + i, vector);
    }
    peaks = greater(peaks, vector);
  }
  const float peak = max_of(peaks);
  for (int i = 0; i < length; i += kLanes) {
    const Floats weights = exp2(load(scores + i) - peak);
    store(scores + i, weights);
    total += weights;
  }
  return {peak, sum_of(total)};
}

template <int Rows, int Width, bool Fetch, typename Element>
HEARTH_INLINE void mix(const ChunkPages<Element>& pages, const float (&weights)[Rows][kChunk],
                       int length, int dimension, float* partials) {
  const int size = pages.padded_head_size;
  Floats sums[Rows][Width] = {};
  for (int start = 0; start < length; start += kBlock) {
    const Element* values = pages.keys[start / kBlock] + kBlock * size + dimension;
    const Element* next_keys = pages.keys[start / kBlock + kChunkBlocks] + dimension;
    const int slots = lesser(kBlock, length - start);
    for (int slot = 0; slot < slots; ++slot) {
      Floats value[Width];
      HEARTH_UNROLL for (int v = 0; v < Width; ++v) {
        value[v] = load(values + slot * size + v * kLanes);
        if (Fetch && v * kLanes * sizeof(Element) % kLine == 0) {
          __builtin_prefetch(next_keys + slot * size + v * kLanes);
        }
      }
      HEARTH_UNROLL for (int r = 0; r < Rows; ++r) {
        const Floats weight = splat(weights[r][start + slot]);
        HEARTH_UNROLL for (int v = 0; v < Width; ++v) {
          sums[r][v] = multiply_add(weight, value[v], sums[r][v]);
        }
      }
    }
  }
  HEARTH_UNROLL for (int r = 0; r < Rows; ++r) {
    HEARTH_UNROLL for (int v = 0; v < Width; ++v) {
      store(partials + r * (size + kPartialExtra) + dimension + v * kLanes, sums[r][v]);
    }
  }
}

// No query's sight ends before that of the one before it.
template <int Rows, bool Fetch, typename Element>
__attribute__((noinline)) void attend_rows(const ChunkPages<Element>& pages,
                                           const float* const* queries, const Sight* sights,
                                           float* partials) {
  const int length = sights[Rows - 1].end, size = pages.padded_head_size;
  alignas(kLine) float scores[Rows][kChunk];
  score<Rows, Fetch>(pages, queries, length, scores);
  for (int r = 0; r < Rows; ++r) {
    const PartialSoftmax softmax = soften(scores[r], sights[r], length);
    __builtin_memcpy(partials + r * (size + kPartialExtra) + size, &softmax, sizeof softmax);
  }
  constexpr int width = kWidth<Rows>;
  int d = 0;
  for (; d + width * kLanes <= size; d += width * kLanes) {
    mix<Rows, width, Fetch>(pages, scores, length, d, partials);
  }
  for (; d < size; d += kLanes) mix<Rows, 1, Fetch>(pages, scores, length, d, partials);
}

template <typename Element>
void attend_chunk(const Attention& op, const Tile& tile, int chunk, float* partials) {
  const KvCache& cache = op.cache;
  const int start = chunk * kChunk;
  // The later tokens' windows may have left this chunk behind.
  const int tokens =
      op.window ? lesser(tile.tokens, start + kChunk - 1 - tile.position + op.window) : tile.tokens;
  if (tokens <= 0) return;
  ChunkPages<Element> pages;
  pages.head_size = cache.head_size;
  pages.padded_head_size = cache.padded_head_size;
  const int last_block = (tile.position + tile.tokens - 1) / kBlock;
  for (int i = 0; i < 2 * kChunkBlocks; ++i) {
    const int block = tile.blocks[lesser(chunk * kChunkBlocks + i, last_block)];
    pages.keys[i] = keys_of<Element>(op, block, tile.kv_head);
  }
  const int sharing = cache.heads / cache.kv_heads, rows = tokens * sharing;
  const int first = greater(0, start - tile.position) * sharing;
  int token = first / sharing, head = 0;
  for (int row = first; row < rows; row += kQueryRows) {
    const int count = lesser(kQueryRows, rows - row);
    const float* queries[kQueryRows];
    Sight sights[kQueryRows];
    for (int r = 0; r < count; ++r) {
      queries[r] = op.qkv + size_t(tile.row + token) * op.qkv_stride +
                   (tile.kv_head * sharing + head) * cache.head_size;
      const int position = tile.position + token;
      sights[r] = {greater(0, horizon(op, position) - start), lesser(kChunk, position + 1 - start)};
      if (++head == sharing) head = 0, ++token;
    }
    float* out = partials + row * (cache.padded_head_size + kPartialExtra);
    if (row > first && count == kQueryRows) {
      attend_rows<kQueryRows, false>(pages, queries, sights, out);
    } else {
      with_count<kQueryRows>(count, [&](auto constant) {
        attend_rows<decltype(constant)::value, true>(pages, queries, sights, out);
      });
    }
  }
}

void attend(const Attention& op, const Tile& tile, int chunk, float* partials) {
  (op.cache.half ? attend_chunk<Half> : attend_chunk<float>)(op, tile, chunk, partials);
}

void merge(const Attention& op, const Tile& tile, const float* partials) {
  const KvCache& cache = op.cache;
  const int sharing = cache.heads / cache.kv_heads, size = cache.padded_head_size;
  const size_t chunk_stride = size_t(tile.tokens) * sharing * (size + kPartialExtra);
  for (int token = 0; token < tile.tokens; ++token) {
    const int first = horizon(op, tile.position + token) / kChunk;
    const int chunks = (tile.position + token) / kChunk + 1;
    for (int head = 0; head < sharing; ++head, partials += size + kPartialExtra) {
      float peak = -kInfinity, total = 0;
      for (int c = first; c < chunks; ++c) peak = greater(peak, partials[c * chunk_stride + size]);
      alignas(kLine) float sums[kMaxHeadSize];
      for (int c = first; c < chunks; ++c) {
        const float* partial = partials + c * chunk_stride;
        const Floats weight = exp2(splat(partial[size] - peak));
        total += weight[0] * partial[size + 1];
        for (int d = 0; d < size; d += kLanes) {
          const Floats before = c > first ? load(sums + d) : Floats{};
          store(sums + d, multiply_add(weight, load(partial + d), before));
        }
      }
      float* __restrict out = op.output + size_t(tile.row + token) * op.output_stride +
                              (tile.kv_head * sharing + head) * cache.head_size;
      const float factor = 1.f / total;
      for (int d = 0; d < cache.head_size; ++d) out[d] = sums[d] * factor;
    }
  }
}
