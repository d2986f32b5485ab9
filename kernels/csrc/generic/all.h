// Every kernel, written once over the primitives of the file in isa/ that includes this one.
// clang-format off
#include "generic/vector.h"
#include "generic/rows.h"
#include "generic/quantize.h"
#include "generic/multiply.h"
#include "generic/block_products.h"
#include "generic/attention.h"
#include "generic/delta_rule.h"
#include "generic/encoding.h"
#include "generic/rounding.h"
#include "generic/vocabulary.h"
#include "generic/probes.h"
// clang-format on

constexpr Kernels kernels_named(const char* name) {
  return {name,   prepare, multiply, round_panel, transform,        store_kv,
          attend, merge,   convolve, recur,       attend_text,      layer_norm,
          gelu,   argmax,  weigh,    sum_above,   spin_multipliers, read_memory};
}
