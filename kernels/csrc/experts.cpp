#include "experts.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "batch.h"

namespace hearth {

void Mixer::run(const Experts& op, int rows) {
  if (rows == 0) return;
  const size_t width = op.down[0].output_stride, hidden_width = op.gate_and_up[0].output_stride;
  choices_.resize(size_t(rows) * op.active);
  pool_.run(rows, [&](int row, int) { choose(op, row); });
  sort(op);
  if (!sorted_.empty()) {
    multiply(
        op.gate_and_up, [&](int slot) { return op.input + sorted_[slot] / op.active * width; },
        hidden_);
    const float* hidden = hidden_.data()->values;
    multiply(op.down, [&](int slot) { return hidden + slot * hidden_width; }, results_);
  }
  pool_.run(rows, [&](int row, int) { add_up(op, row); });
}

// Of equal scores, the lowest expert's comes first.
void Mixer::choose(const Experts& op, int row) {
  const float* scores = op.scores + size_t(row) * op.score_stride;
  Choice* choices = choices_.data() + size_t(row) * op.active;
  bool taken[kMaxExperts] = {};
  float peak = 0, sum = 0;
  for (int rank = 0; rank < op.active; ++rank) {
    int best = -1;
    for (int expert = 0; expert < op.total; ++expert) {
      if (!taken[expert] && (best < 0 || scores[expert] > scores[best])) best = expert;
    }
    taken[best] = true;
    if (rank == 0) peak = scores[best];
    const int held = best - op.first;
    choices[rank] = {held < int(op.down.size()) ? held : -1, std::exp(scores[best] - peak), 0};
    sum += choices[rank].share;
    if (op.scales) choices[rank].share *= op.scales[best];
  }
  for (int expert = 0; !op.normalize && expert < op.total; ++expert) {
    if (!taken[expert]) sum += std::exp(scores[expert] - peak);
  }
  for (int rank = 0; rank < op.active; ++rank) choices[rank].share /= sum;
}

void Mixer::sort(const Experts& op) {
  const int held = int(op.down.size());
  starts_.assign(held + 1, 0);
  for (Choice& choice : choices_) {
    if (choice.expert >= 0) choice.slot = starts_[choice.expert + 1]++;
  }
  busy_.clear();
  for (int expert = 0; expert < held; ++expert) {
    if (starts_[expert + 1]) busy_.push_back(expert);
  }
  std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
  sorted_.resize(starts_.back());
  for (int index = 0; index < int(choices_.size()); ++index) {
    Choice& choice = choices_[index];
    if (choice.expert >= 0) sorted_[choice.slot += starts_[choice.expert]] = index;
  }
}

// Each slot's row, which `source` finds, times its expert's matrix.
template <typename Source>
void Mixer::multiply(const std::vector<Linear>& matrices, const Source& source,
                     std::vector<Line>& products) {
  const int slots = int(sorted_.size()), panels = matrices[0].panels;
  const size_t inputs = size_t(matrices[0].groups) * kGroup, outputs = matrices[0].output_stride;
  float* prepared = room_for(prepared_, slots * inputs);  // floats are the widest form
  float* output = room_for(products, slots * outputs);

  pool_.run(slots, [&](int slot, int) {
    const int expert = choices_[sorted_[slot]].expert, start = starts_[expert];
    Linear op = matrices[expert];
    op.input = source(slot);
    auto* rows = reinterpret_cast<uint8_t*>(prepared + start * inputs);
    kernels_.prepare(op, 0, rows + (slot - start) * op.groups * prepared_bytes(op.format));
  });
  const int tasks = int(busy_.size()) * panels;
  pool_.run(tasks, [&](int task, int) {
    const int expert = busy_[task / panels], start = starts_[expert];
    const int next = std::min(task + 1, tasks - 1);
    Linear op = matrices[expert];
    op.output = output + start * outputs;
    kernels_.multiply(op, prepared + start * inputs, starts_[expert + 1] - start, task % panels,
                      matrices[busy_[next / panels]].panel(next % panels));
  });
}

void Mixer::add_up(const Experts& op, int row) {
  const size_t width = op.down[0].output_stride;
  float* __restrict sum = op.output + row * width;
  if (op.residual) {
    std::copy_n(op.residual + row * width, width, sum);
  } else {
    std::fill_n(sum, width, 0.f);
  }
  for (int rank = 0; rank < op.active; ++rank) {
    const Choice choice = choices_[size_t(row) * op.active + rank];
    if (choice.expert < 0) continue;
    const float* result = results_.data()->values + choice.slot * width;
    for (size_t i = 0; i < width; ++i) sum[i] += choice.share * result[i];
  }
}

}  // namespace hearth
