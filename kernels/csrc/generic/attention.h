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

// Normalizes one head if asked to, and turns pairs of its dimensions by the position's angles.
HEARTH_INLINE void apply_rope(float* __restrict head, int size, const Norm& norm,
                              const Placement& place, float scale) {
  if (norm.weight) normalize(norm, head, head, size);
  const int pairs = place.pairs;
  const float* __restrict rotation = place.rotation;
  for (int d = 0; d < pairs; ++d) {
    const float a = head[d], b = head[d + pairs], cos = rotation[d], sin = rotation[d + pairs];
    head[d] = (a * cos - b * sin) * scale;
    head[d + pairs] = (b * cos + a * sin) * scale;
  }
  for (int d = 2 * pairs; d < size; ++d) head[d] *= scale;
}

template <typename Element>
HEARTH_INLINE void convert_head(const KvCache& cache, const float* head, Element* to) {
  for (int d = 0; d < cache.head_size; d += kLanes) {
    store(to + d, load_within(head, d, cache.head_size));
  }
}

template <typename Element>
void store_token(const Attention& op, int row, const Placement& place) {
  const KvCache& cache = op.cache;
  const int size = cache.head_size;
  float* queries = op.qkv + size_t(row) * op.qkv_stride;
  for (int h = 0; h < op.heads; ++h) {  // scores are in powers of two
    apply_rope(queries + h * size, size, op.query_norm, place, place.scale * kLog2e);
  }
  if (op.borrows_kv) return;
  for (int h = 0; h < cache.kv_heads; ++h) {
    float *key = queries + (op.heads + h) * size, *value = key + cache.kv_heads * size;
    apply_rope(key, size, op.key_norm, place, 1.f);
    if (op.value_norm.weight) normalize(op.value_norm, value, value, size);
    Element converted[kMaxHeadSize];
    convert_head(cache, key, converted);
    Element* keys = keys_of<Element>(op, place.block, h);
    for (int d = 0; d < size; ++d) keys[d * kBlock + place.slot] = converted[d];
    convert_head(cache, value, keys + (kBlock + place.slot) * cache.padded_head_size);
  }
}

void store_kv(const Attention& op, int row, const Placement& place) {
  (op.cache.half ? store_token<Half> : store_token<float>)(op, row, place);
}

// The blocks of a chunk and of the one after it. For one that the tile does not see, which may not
// exist, the nearest that it does see stands in.
template <typename Element>
struct ChunkPages {
  const Element* keys[2 * kChunkBlocks];
  int head_size;
  int padded_head_size;
};

// The positions of a chunk that a query sees, or that any of several does. There is at least one.
struct Sight {
  int begin;
  int end;
};

template <int Rows, bool Fetch, typename Element>
HEARTH_INLINE void score(const ChunkPages<Element>& pages, const float* const* queries, Sight all,
                         float (&scores)[Rows][kChunk]) {
  constexpr int width = kWidth<Rows>, step = width * kLanes;
  for (int start = all.begin / step * step; start < all.end; start += step) {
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
                       Sight all, int dimension, float* partials) {
  const int size = pages.padded_head_size;
  Floats sums[Rows][Width] = {};
  for (int start = all.begin / kBlock * kBlock; start < all.end; start += kBlock) {
    const Element* values = pages.keys[start / kBlock] + kBlock * size + dimension;
    const Element* next_keys = pages.keys[start / kBlock + kChunkBlocks] + dimension;
    const int slots = lesser(kBlock, all.end - start);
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

// No query's sight begins or ends before that of the one before it.
template <int Rows, bool Fetch, typename Element>
__attribute__((noinline)) void attend_rows(const ChunkPages<Element>& pages,
                                           const float* const* queries, const Sight* sights,
                                           float* partials) {
  const Sight all{sights[0].begin, sights[Rows - 1].end};
  const int size = pages.padded_head_size;
  alignas(kLine) float scores[Rows][kChunk];
  score<Rows, Fetch>(pages, queries, all, scores);
  for (int r = 0; r < Rows; ++r) {
    const PartialSoftmax softmax = soften(scores[r], sights[r], all.end);
    __builtin_memcpy(partials + r * (size + kPartialExtra) + size, &softmax, sizeof softmax);
  }
  constexpr int width = kWidth<Rows>;
  int d = 0;
  for (; d + width * kLanes <= size; d += width * kLanes) {
    mix<Rows, width, Fetch>(pages, scores, all, d, partials);
  }
  for (; d < size; d += kLanes) mix<Rows, 1, Fetch>(pages, scores, all, d, partials);
}

template <typename Element>
void attend_chunk(const Attention& op, const Tile& tile, int chunk, float* partials) {
  const KvCache& cache = op.cache;
  const int start = chunk * kChunk;
  // The earlier tokens may not reach this chunk, and the later ones may have left it behind.
  int token = 0, head = 0, stop = tile.tokens;
  while (tile.reaches[token] < start) ++token;
  while (cache.horizon(tile.position + stop - 1) >= start + kChunk) --stop;
  ChunkPages<Element> pages;
  pages.head_size = cache.head_size;
  pages.padded_head_size = cache.padded_head_size;
  const int first_block = cache.horizon(tile.position) / kBlock;
  const int last_block = tile.reaches[tile.tokens - 1] / kBlock;
  for (int i = 0; i < 2 * kChunkBlocks; ++i) {
    const int index = lesser(greater(chunk * kChunkBlocks + i, first_block), last_block);
    pages.keys[i] = keys_of<Element>(op, tile.blocks[index], tile.kv_head);
  }
  const int sharing = op.heads / cache.kv_heads, first = token * sharing, rows = stop * sharing;
  for (int row = first; row < rows; row += kQueryRows) {
    const int count = lesser(kQueryRows, rows - row);
    const float* queries[kQueryRows];
    Sight sights[kQueryRows];
    for (int r = 0; r < count; ++r) {
      queries[r] = op.qkv + size_t(tile.row + token) * op.qkv_stride +
                   (tile.kv_head * sharing + head) * cache.head_size;
      sights[r] = {greater(0, cache.horizon(tile.position + token) - start),
                   lesser(kChunk, tile.reaches[token] + 1 - start)};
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
  const int sharing = op.heads / cache.kv_heads, size = cache.padded_head_size;
  const size_t chunk_stride = size_t(tile.tokens) * sharing * (size + kPartialExtra);
  for (int token = 0; token < tile.tokens; ++token) {
    const int first = cache.horizon(tile.position + token) / kChunk - tile.first_chunk;
    const int chunks = tile.reaches[token] / kChunk + 1 - tile.first_chunk;
    for (int head = 0; head < sharing; ++head, partials += size + kPartialExtra) {
      const float sink = op.sinks ? op.sinks[tile.kv_head * sharing + head] * kLog2e : -kInfinity;
      float peak = sink;
      for (int c = first; c < chunks; ++c) peak = greater(peak, partials[c * chunk_stride + size]);
      float total = op.sinks ? exp2(splat(sink - peak))[0] : 0;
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
