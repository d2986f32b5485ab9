#pragma once

#include <vector>

#include "kernels.h"
#include "pool.h"

namespace hearth {

// output = residual + the weighted sum, over the experts that each row's scores choose, of
// down(gate_and_up(input)). Rows that choose an expert which is not held here get nothing from it.
struct Experts {
  std::vector<Linear> gate_and_up;  // their inputs and outputs are filled in for each batch
  std::vector<Linear> down;
  int first;  // the number of the first expert that is held
  int total;
  int active;
  bool normalize;  // over the chosen experts rather than over all
  bool selected;
  const float* scores;
  int score_stride;
  const float* input;
  const float* residual;  // optional
  float* output;
  const float* scales = nullptr;  // optional: of each expert's share
};

// Sorts a batch's rows by expert, so that each expert's weights are read once. A row's sum is
// taken in the order of its own scores, and so does not depend on the other rows.
class Mixer {
 public:
  Mixer(const Kernels& kernels, Pool& pool) : kernels_(kernels), pool_(pool) {}

  void run(const Experts& op, int rows);

 private:
  struct Choice {
    int expert;  // among those held, or negative
    float share;
    int slot;  // its place once sorted by expert
  };

  void choose(const Experts& op, int row);
  void sort(const Experts& op);
  template <typename Source>
  void multiply(const std::vector<Linear>& matrices, const Source& source,
                std::vector<Line>& products);
  void add_up(const Experts& op, int row);

  const Kernels& kernels_;
  Pool& pool_;
  std::vector<Choice> choices_;  // [row][rank]
  std::vector<int> sorted_;      // indices into choices_
  std::vector<int> starts_;      // each expert's first slot, then the number of slots
  std::vector<int> busy_;        // the experts that have rows
  std::vector<Line> prepared_, hidden_, results_;
};

}  // namespace hearth
