// What a step is given to compute. `Span` in ops.py says more.
#pragma once

#include <algorithm>
#include <optional>
#include <stdexcept>
#include <utility>
#include <vector>

#include "kernels.h"

namespace hearth {

constexpr int kAxes = 3;

struct StateUse {
  std::optional<int> source;
  std::vector<std::pair<int, int>> saves;  // after so many tokens, to this block
};

// Consecutive tokens of one sequence in a batch.
struct Span {
  int position;  // of the first
  int tokens;
  int outputs;                           // how many of the last ones are selected
  std::vector<std::vector<int>> blocks;  // for each KV cache
  std::optional<StateUse> state = {};
  std::vector<int> places = {};  // [tokens][kAxes], or empty for the positions
  std::vector<std::pair<int, int>> together = {};
  bool is_long = false;
};

inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

// Scratch memory, which only grows from one batch to the next.
inline float* room_for(std::vector<Line>& lines, size_t floats) {
  lines.resize(std::max(lines.size(), floats * sizeof(float) / sizeof(Line) + 1));
  return lines.data()->values;
}

}  // namespace hearth
