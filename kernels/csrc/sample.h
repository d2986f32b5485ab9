#pragma once

#include "kernels.h"

namespace hearth {

struct Filters {
  float temperature;  // 0 takes the most likely token
  int top_k;          // 0 keeps all
  float top_p;
  float min_p;
};

// Draws a token, as a function of the logits and the key alone.
int sample(const Kernels& kernels, const float* logits, int size, const Filters& filters,
           uint64_t key);

}  // namespace hearth
