// The data that kernels work on, and the table of kernels that each instruction set fills in.
//
// A kernel does one task on one thread. Each output number comes from a fixed sequence of
// operations on its own token's inputs, whatever the tile, task or batch around it.
#pragma once

#include <cstddef>
#include <cstdint>

#include "blocks.h"

namespace hearth {

constexpr int kGroup = 64;      // inputs that are rotated together and share a scale
constexpr int kPanel = 32;      // output rows that are stored interleaved
constexpr int kHalfPanel = 16;  // a gated panel holds 16 gate rows, then their 16 up rows
constexpr int kBlock = 16;      // tokens in a KV block
constexpr int kChunk = 128;     // positions under one partial softmax, aligned to position 0
constexpr int kStrip = 32;      // columns of a recurrent state that are advanced together
constexpr int kMaxHeadSize = 512;
constexpr int kMaxTaps = 16;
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
//   Blocks   as blocks.h describes, and of no one size
enum class Format { Float32, Int8, Int4, Int7, Blocks };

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
  if (format == Format::Blocks) return kGroup / kInputBlock * sizeof(InputBlock);
  return format == Format::Float32 ? kGroup * sizeof(float) : sizeof(QuantizedGroup);
}

// How a gate acts on a value. `Activation` in ops.py has the formulas.
struct Activation {
  enum class Kind { Silu, Gelu, Sigmoid, Clamped };
  Kind kind = Kind::Silu;
  float slope = 1;
  float limit = 0;
};

// An RMS norm of each run of `size` values.
struct Norm {
  const float* weight = nullptr;  // null for no norm
  int size = 0;
  float epsilon = 0;
};

// Work on one row at a time, which writes `width` values and leaves the padding after them alone.
struct RowOp {
  enum class Kind {
    Copy,
    Norm,
    Gate,     // by `other`
    GateAll,  // by the first column of `other`
    Add,      // `other`
    Scale,    // by `number`
    Softcap,  // at `number`
  };
  Kind kind;
  int width;
  const float* input;
  int input_stride;
  float* output;  // may be the input
  int output_stride;
  const float* other = nullptr;
  int other_stride = 0;
  float number = 0;
  Norm norm = {};
  Activation activation = {};
};

// output = residual + weights * (column_scale * normalized(input)) * row_scale + bias, or, when
// gated, that product's gate acting on its up. Widths are padded with zeros to whole groups.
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
  Activation activation = {};
  const BlockPanel* block_panels = nullptr;  // for Format::Blocks

  const uint8_t* panel(int index) const {
    if (block_panels) return weights + block_panels[index].start;
    return weights + size_t(index) * groups * group_bytes(format);
  }
};

// What lets each group of a row make up for the rounding of those before it. See quantize.py.
struct Feedback {
  int groups;
  int rank;                 // a multiple of kTextQueries
  const float* gains;       // [groups][64][rank]
  const float* directions;  // [groups][rank][64]
};

// Within a block, each layer and KV head has keys as [head size][16 tokens], so that a vector
// holds one dimension of many positions, and then values as [16 tokens][head size].
struct KvCache {
  uint8_t* data;
  size_t block_bytes;
  int blocks;
  bool half;
  int kv_heads;
  int head_size;
  int padded_head_size;  // a multiple of 16
  int window;            // how many positions a token sees, with its own; 0 for all

  // The first position that a token sees. Blocks before it may have been released.
  __attribute__((always_inline)) int horizon(int position) const {
    return window && position >= window ? position + 1 - window : 0;
  }
};

struct Attention {
  KvCache cache;
  int layer;
  int heads;
  float* qkv;  // normalized, rotated and scaled in place
  int qkv_stride;
  float* output;
  int output_stride;
  Norm query_norm = {};
  Norm key_norm = {};
  Norm value_norm = {};
  const float* sinks = nullptr;  // optional: a score for each head
  bool borrows_kv = false;       // `qkv` has only queries
};

// What attention needs to know of one token before it can store it.
struct Placement {
  int block;
  int slot;
  int pairs;              // of dimensions that RoPE turns
  const float* rotation;  // their cosines, then their sines
  float scale;            // of its scores
};

// Consecutive tokens of one sequence, for all the query heads that share one KV head.
struct Tile {
  const int* blocks;
  const int* reaches;  // the last position that each token sees; they never fall
  int row;             // of the first token, in the batch
  int position;
  int tokens;
  int kv_head;
  int first_chunk;  // of those that any token sees
  int chunks;
};

// A chunk's result for one query is its weighted sum of values, then this, in 16 floats' room.
struct PartialSoftmax {
  float max;
  float sum;
};
constexpr int kPartialExtra = 16;

// Within a block, each layer has [value heads][key size][value size], and then the inputs of the
// last tokens as [taps - 1][channels].
struct StateCache {
  float* data;
  size_t block_floats;
  int blocks;
  int key_heads;
  int value_heads;
  int key_size;
  int value_size;
  int taps;
  int channels;  // queries, keys, then values
};

// Gated DeltaNet. `DeltaRule` in ops.py has the formulas.
struct DeltaRule {
  StateCache cache;
  int layer;
  const float* convolution;  // [taps][channels]
  const float* rates;
  const float* biases;
  const float* qkv;
  int qkv_stride;
  const float* gates;
  int gate_stride;
  float* output;
  int output_stride;
};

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

  // Rotates and rounds 32 rows of whole groups to a panel of Int4, and gives each row's scale.
  // `scratch` has room for 32 * (64 * groups + rank) floats.
  void (*round_panel)(const Feedback&, const float* rows, float* scratch, uint8_t* panel,
                      float* row_scale);

  void (*transform)(const RowOp&, int row);

  // Applies norms and RoPE to one token, and caches its KV.
  void (*store)(const Attention&, int row, const Placement&);
  void (*attend)(const Attention&, const Tile&, int chunk, float* partials);
  // Joins a tile's partials, which lie chunk after chunk, in order of position.
  void (*merge)(const Attention&, const Tile&, const float* partials);

  // One token's queries, keys and values, from a row of inputs for each tap.
  void (*convolve)(const DeltaRule&, const float* const* inputs, float* convolved);
  // Takes one value head's state, as [strips][key size][kStrip], through `tokens` rows from `row`.
  void (*recur)(const DeltaRule&, const float* convolved, int head, int row, int tokens,
                float* state);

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
