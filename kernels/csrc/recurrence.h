#pragma once

#include <vector>

#include "batch.h"
#include "kernels.h"
#include "pool.h"

namespace hearth {

size_t layer_floats(const StateCache& cache);

// Runs a batch through recurrent layers. A state is copied out of its block, advanced, and copied
// to each block that asks for it, so what is saved is exactly what the next token would have met.
class Recurrence {
 public:
  Recurrence(const Kernels& kernels, Pool& pool) : kernels_(kernels), pool_(pool) {}

  void add(const DeltaRule& op);

  // Throws std::invalid_argument for spans that would reach outside the state or into each
  // other's. They must outlive the calls to `run`.
  void begin(const std::vector<Span>& spans);
  void run(const DeltaRule& op);

 private:
  struct Run {
    const StateUse* use;
    int row;  // of the first token
    int tokens;
  };

  const float* history_of(const DeltaRule& op, const Run& run) const;
  void advance_head(const DeltaRule& op, const Run& run, int head, float* scratch);
  void save_history(const DeltaRule& op, const Run& run, float* scratch);

  const Kernels& kernels_;
  Pool& pool_;
  std::optional<int> blocks_;      // none while there are no layers
  std::vector<float> no_history_;  // zeros
  std::vector<Run> runs_;
  std::vector<int> run_of_row_;
  std::vector<Line> convolved_;
  std::vector<std::vector<Line>> scratch_{size_t(pool_.threads())};
};

}  // namespace hearth
