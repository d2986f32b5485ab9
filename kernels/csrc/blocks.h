// Weights that came quantized, as GGUF's and MXFP4's do, and are multiplied without rounding them
// again. A weight is (code - zero) * scale + offset, by its row's block of 16 or 32 inputs.
//
// Each panel has a form of its own, as one product may stack matrices of several types. The
// weights are the panels, then a BlockPanel for each, then one more that marks their end.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hearth {

constexpr int kSlab = 16;        // inputs whose codes are stored together
constexpr int kInputBlock = 32;  // activations that share a scale
constexpr int kUnitGroups = 4;   // groups that share the units of Scaling::Multiple

// A slab of 32 rows is, in four steps of four inputs:
//   Int8   uint8 [4][32 rows][4 inputs]
//   Int4   uint8 [4][16 rows][4 inputs], with row r in the low four bits and r + 16 in the high
//   Int5   as Int4, then uint8 [16 rows][4 inputs] with the fifth bits, by step and then half
//   Int6   likewise, then two such arrays with two bits for each
//   Table6, Table8   as Int4, each code standing for one of `levels`, from 0 to 63 or of any byte
enum class Coding : uint8_t { Int4, Int5, Int6, Int8, Table6, Table8 };
constexpr int kCodings = 6;

// How scales and offsets are stored: float, half, int8 times a half, or a float's exponent.
enum class Scaling : uint8_t { Float32, Half, Multiple, Exponent };

// A group of 64 inputs is, in this order:
//   half [scales, offsets][32 rows] units, for Multiple, in the first of each kUnitGroups
//   [blocks][scales, offsets][32 rows]
//   four slabs
struct BlockPanel {
  int64_t start;  // in bytes
  Coding coding;
  Scaling scaling;
  uint8_t block;
  uint8_t has_offsets;
  int32_t zero;
  int8_t levels[16];
};

// Activations of one token, rounded to eight bits.
struct InputBlock {
  int8_t values[kInputBlock];
  float scale;
  float sums[3];  // of the first slab's values, the second's, and all
};

// These two are for a whole panel's rows.
constexpr int slab_bytes(Coding coding) {
  return coding == Coding::Int8   ? 512
         : coding == Coding::Int6 ? 384
         : coding == Coding::Int5 ? 320
                                  : 256;
}

constexpr int scale_bytes(Scaling scaling) {
  return scaling == Scaling::Float32 ? 128 : scaling == Scaling::Half ? 64 : 32;
}

size_t panel_bytes(const BlockPanel& panel, int groups);

// The list at the end of `weights`. Throws std::invalid_argument unless it describes them exactly.
const BlockPanel* find_block_panels(const uint8_t* weights, size_t size, int panels, int groups);

}  // namespace hearth
