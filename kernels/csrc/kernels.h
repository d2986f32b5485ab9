// The data that kernels work on, and the table of kernels that each instruction set fills in.
//
// A kernel does one task on one thread. Each output number comes from a fixed sequence of
// operations on its own token's inputs, whatever the tile, task or batch around it.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hearth {

constexpr int kGroup = 64;      // inputs that are rotated together and share a scale
constexpr int kPanel = 32;      // output rows that are stored interleaved
constexpr int kHalfPanel = 16;  // a gated panel holds 16 gate rows, then their 16 up rows
constexpr int kBlock = 16;      // tokens in a KV block
constexpr int kChunk = 128;     // positions under one partial softmax, aligned to position 0
constexpr int kMaxHeadSize = 256;
constexpr int kMaxExperts = 1024;

struct alignas(64) Line {
  float values[16];
};

// What each four-bit code stands for: near the least-squares levels of a normal distribution.
// Seven bits at most, so that AVX2's 16-bit sums cannot saturate.
alignas(16) constexpr int8_t kCodebook[16] = {-63, -48, -38, -29, -22, -15, -9, -3,
                                              3,   9,   15,  22,  29,  38,  48, 63};

// A panel is a run of groups. One group of 32 rows by 64 inputs is:
//   Float32  float [64 inputs][32 rows]
//   Int8     uint8 [16][32 rows][4 inputs], each weight plus 128
//   Int7     as Int8, with no weight beyond 63, which AVX2 multiplies faster
//   Int4     half [32 rows] scales, then uint8 [16][16 rows][4 inputs], with row r in the low
//            four bits and row r + 16 in the high ones
enum class Format { Float32, Int8, Int4, Int7 };

constexpr size_t group_bytes(Format format) {
  constexpr size_t weights = kPanel * kGroup;
  return format == Format::Float32 ? weights * 4
         : format == Format::Int4  ? weights / 2 + kPanel * 2
                                   : weights;
}

// 64 activations of one token, rotated and rounded to eight bits.
struct QuantizedGroup {
  int8_t values[kGroup];
  float scale;
  int32_t offset;  // cancels what the instruction set adds to each weight to make it unsigned
};

// Of one group of one token's input, once it is ready for weights of this format.
constexpr size_t prepared_bytes(Format format) {
  return format == Format::Float32 ? kGroup * sizeof(float) : sizeof(QuantizedGroup);
}

// output = residual + weights * (column_scale * normalized(input)) * row_scale + bias, or, when
// gated, silu(gate) * up of that product. Widths are padded with zeros to whole groups.
struct Linear {
  Format format;
  int groups;
  int panels;
  const uint8_t* weights;
  const float* column_scale;
  const float* row_scale;
  const float* bias;  // optional
  int norm_size;      // the input's width before padding, or 0 for no RMS norm
  float norm_epsilon;
  bool gated;
  const float* input;
  const float* residual;  // optional
  float* output;
  int output_stride;

  const uint8_t* panel(int index) const {
    return weights + size_t(index) * groups * group_bytes(format);
  }
};

// Within a block, each layer and KV head has keys as [head size][16 tokens], so that a vector
// holds one dimension of many positions, and then values as [16 tokens][head size].
struct KvCache {
  uint8_t* data;
  size_t block_bytes;
  int blocks;
  bool half;
  int heads;
  int kv_heads;
  int head_size;
  int padded_head_size;  // a multiple of 16
};

struct Attention {
  KvCache cache;
  int layer;
  const float* query_norm;  // optional, with key_norm
  const float* key_norm;
  float norm_epsilon;
  float* qkv;  // the queries are rotated and scaled in place
  int qkv_stride;
  float* output;
  int output_stride;
  int window = 0;  // how many positions a token sees, with its own; 0 for all
  float score_factor = 1;
};

// Consecutive tokens of one sequence, for all the query heads that share one KV head.
struct Tile {
  const int* blocks;
  int row;  // of the first token, in the batch
  int position;
  int tokens;
  int kv_head;
};

// A chunk's result for one query is its weighted sum of values, then this, in 16 floats' room.
struct PartialSoftmax {
  float max;
  float sum;
};
constexpr int kPartialExtra = 16;

struct LayerNorm {
  const float* scale;
  const float* shift;
  float epsilon;
};

// One head's attention in an encoder, where every token of a text sees every other.
struct TextHead {
  const float* qkv;  // [tokens][3][width], from this head's first column
  float* output;     // [tokens][width], likewise
  int tokens;
  int width;
  int size;  // a multiple of kTextUnit
};
constexpr int kTextUnit = 32;    // two of the widest vectors
constexpr int kTextQueries = 4;  // how many are attended at a time

struct Kernels {
  const char* name;

  // Normalizes, scales and, for integer weights, rotates and quantizes one token's input.
  void (*prepare)(const Linear&, int row, void* prepared);
  // One panel of weights times every prepared token. Meanwhile fetches the panel at `next`.
  void (*multiply)(const Linear&, const void* prepared, int rows, int panel, const uint8_t* next);

  // Applies RoPE to one token (`rotation` is its cosines, then its sines) and caches its KV.
  void (*store)(const Attention&, int row, int block, int slot, const float* rotation);
  void (*attend)(const Attention&, const Tile&, int chunk, float* partials);
  // Joins a tile's partials, which lie chunk after chunk, in order of position.
  void (*merge)(const Attention&, const Tile&, const float* partials);

  // `scratch` has room for (tokens + kTextUnit) * (size + kTextQueries) floats.
  void (*attend_text)(const TextHead&, float* scratch);
  void (*layer_norm)(const LayerNorm&, float* rows, int count, int width);
  void (*gelu)(float* values, size_t size);

  int (*argmax)(const float* values, int size);
  // Fills `weights` with unnormalized probabilities, and `arrivals` with keyed uniform numbers.
  // Both have room for `size` rounded up to 16.
  void (*weigh)(const float* logits, int size, float max, float temperature, uint64_t key,
                float* weights, float* arrivals);
  float (*sum_above)(const float* weights, int size, float floor);

  // Does nothing but integer multiply-adds on registers, and returns how many.
  int64_t (*spin_multipliers)(int rounds);
  int32_t (*read_memory)(const uint8_t* data, size_t size);
};

}  // namespace hearth
