#include "recurrence.h"

#include <cstring>
#include <unordered_map>

namespace hearth {
namespace {

size_t head_floats(const StateCache& cache) { return size_t(cache.key_size) * cache.value_size; }
size_t history_floats(const StateCache& cache) { return size_t(cache.taps - 1) * cache.channels; }

size_t strip_floats(const StateCache& cache) {
  return size_t(cache.key_size) * ((cache.value_size + kStrip - 1) / kStrip * kStrip);
}

// The history lies where a head after the last one would.
float* head_in(const DeltaRule& op, int block, int head) {
  const StateCache& cache = op.cache;
  return cache.data + block * cache.block_floats + op.layer * layer_floats(cache) +
         head * head_floats(cache);
}

// Calls `copy(offset in the head, offset in its strips, bytes)` for every piece of a head.
template <typename Copy>
void for_each_piece(const StateCache& cache, const Copy& copy) {
  for (int d = 0; d < cache.key_size; ++d) {
    for (int column = 0; column < cache.value_size; column += kStrip) {
      const int in_head = d * cache.value_size + column;
      const int in_strips = column * cache.key_size + d * kStrip;
      if (column + kStrip <= cache.value_size) {
        copy(in_head, in_strips, kStrip * sizeof(float));  // a constant, so that it is inlined
      } else {
        copy(in_head, in_strips, (cache.value_size - column) * sizeof(float));
      }
    }
  }
}

// The input of a token counted from a run's first. Those before it are in the history.
const float* input_of(const DeltaRule& op, const float* history, int first_row, int token) {
  return token < 0 ? history + size_t(op.cache.taps - 1 + token) * op.cache.channels
                   : op.qkv + size_t(first_row + token) * op.qkv_stride;
}

}  // namespace

size_t layer_floats(const StateCache& cache) {
  return cache.value_heads * head_floats(cache) + history_floats(cache);
}

void Recurrence::add(const DeltaRule& op) {
  const StateCache& cache = op.cache;
  blocks_ = std::min(blocks_.value_or(cache.blocks), cache.blocks);
  no_history_.resize(std::max(no_history_.size(), history_floats(cache)));
  for (auto& lines : scratch_)
    room_for(lines, std::max(strip_floats(cache), history_floats(cache)));
}

void Recurrence::begin(const std::vector<Span>& spans) {
  if (!blocks_) return;
  const auto check = [&](int block) {
    require(block >= 0 && block < *blocks_, "A span names a state outside the cache.");
  };
  const char* const shared = "Two spans use a state that one of them saves to.";
  std::unordered_map<int, const Span*> savers;
  runs_.clear();
  run_of_row_.clear();
  for (const Span& span : spans) {
    require(span.state && (span.state->source || span.position == 0),
            "A recurrent layer needs each span's state.");
    int previous = 1;
    for (const auto& [tokens, block] : span.state->saves) {
      require(previous <= tokens && tokens <= span.tokens, "A span's saves are out of order.");
      check(block);
      require(savers.emplace(block, &span).first->second == &span, shared);
      previous = tokens;
    }
    runs_.push_back({&*span.state, int(run_of_row_.size()), span.tokens});
    run_of_row_.insert(run_of_row_.end(), span.tokens, int(runs_.size()) - 1);
  }
  for (const Span& span : spans) {
    if (!span.state->source) continue;
    check(*span.state->source);
    const auto saver = savers.find(*span.state->source);
    require(saver == savers.end() || saver->second == &span, shared);
  }
}

void Recurrence::run(const DeltaRule& op) {
  const StateCache& cache = op.cache;
  float* convolved = room_for(convolved_, run_of_row_.size() * cache.channels);
  pool_.for_each_row(int(run_of_row_.size()), [&](int row) {
    const Run& run = runs_[run_of_row_[row]];
    const float* inputs[kMaxTaps];
    for (int tap = 0; tap < cache.taps; ++tap) {
      inputs[tap] =
          input_of(op, history_of(op, run), run.row, row - run.row + tap + 1 - cache.taps);
    }
    kernels_.convolve(op, inputs, convolved + size_t(row) * cache.channels);
  });
  // By head and then by run, so that each thread gets its share of a long one.
  const int runs = int(runs_.size());
  pool_.run((cache.value_heads + 1) * runs, [&](int task, int thread) {
    float* scratch = scratch_[thread].data()->values;
    if (task / runs < cache.value_heads) {
      advance_head(op, runs_[task % runs], task / runs, scratch);
    } else if (cache.taps > 1) {
      save_history(op, runs_[task % runs], scratch);
    }
  });
}

const float* Recurrence::history_of(const DeltaRule& op, const Run& run) const {
  return run.use->source ? head_in(op, *run.use->source, op.cache.value_heads) : no_history_.data();
}

void Recurrence::advance_head(const DeltaRule& op, const Run& run, int head, float* scratch) {
  if (!run.use->source || op.cache.value_size % kStrip) {
    std::fill_n(scratch, strip_floats(op.cache), 0.f);
  }
  if (run.use->source) {
    const float* stored = head_in(op, *run.use->source, head);
    for_each_piece(op.cache, [&](int in_head, int in_strips, size_t bytes) {
      std::memcpy(scratch + in_strips, stored + in_head, bytes);
    });
  }
  int done = 0;
  const auto advance_to = [&](int tokens) {
    kernels_.recur(op, convolved_.data()->values, head, run.row + done, tokens - done, scratch);
    done = tokens;
  };
  for (const auto& [tokens, block] : run.use->saves) {
    advance_to(tokens);
    float* stored = head_in(op, block, head);
    for_each_piece(op.cache, [&](int in_head, int in_strips, size_t bytes) {
      std::memcpy(stored + in_head, scratch + in_strips, bytes);
    });
  }
  advance_to(run.tokens);
}

// From a copy of the old history, as one save may overwrite what the next still needs.
void Recurrence::save_history(const DeltaRule& op, const Run& run, float* scratch) {
  const int kept = op.cache.taps - 1, channels = op.cache.channels;
  std::copy_n(history_of(op, run), history_floats(op.cache), scratch);
  for (const auto& [tokens, block] : run.use->saves) {
    float* history = head_in(op, block, op.cache.value_heads);
    for (int i = 0; i < kept; ++i) {
      std::copy_n(input_of(op, scratch, run.row, tokens - kept + i), channels,
                  history + i * channels);
    }
  }
}

}  // namespace hearth
