#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "attender.h"
#include "batch.h"
#include "experts.h"
#include "kernels.h"
#include "pool.h"
#include "recurrence.h"

namespace hearth {

// Copies the selected rows of a batch to the front of another buffer.
struct Select {
  const float* input;
  float* output;
  int width;
};

// Hands control to the caller, with the number of rows that the buffers hold at that point.
struct Pause {
  std::function<void(int rows)> action;
  bool selected;
};

// A forward pass, recorded once as operations on fixed buffers and then run for any batch.
// The buffers, weights and caches belong to the caller and must outlive it.
class Program {
 public:
  Program(const Kernels& kernels, Pool& pool, int max_rows)
      : kernels_(kernels), pool_(pool), max_rows_(max_rows) {}

  int max_rows() const { return max_rows_; }
  Attender& attender() { return attender_; }

  // `selected` says that the input holds only the selected rows.
  void add(const Linear& op, bool selected);
  void add(const RowOp& op, bool selected) { steps_.emplace_back(Transform{op, selected}); }
  void add(const AttentionLayer& layer) { steps_.emplace_back(attender_.add(layer)); }
  void add(const DeltaRule& op);
  void add(const Select& op) { steps_.emplace_back(op); }
  void add(const Experts& op) { steps_.emplace_back(op); }
  void add(const Pause& op) { steps_.emplace_back(op); }

  // Throws std::invalid_argument, before it has changed anything, for a batch that would reach
  // outside the buffers or the caches.
  void run(const std::vector<Span>& spans);

 private:
  struct Product {
    Linear op;
    bool selected;
    int following;  // the step of the next product, whose weights this one starts to fetch
  };
  struct Transform {
    RowOp op;
    bool selected;
  };
  using Step = std::variant<Product, Transform, Attender::Step, DeltaRule, Select, Experts, Pause>;

  void count_rows(const std::vector<Span>& spans);
  void execute(const Product& product);
  void execute(const Transform& transform);
  void execute(const Attender::Step& step) { attender_.run(step); }
  void execute(const DeltaRule& op) { recurrence_.run(op); }
  void execute(const Select& op);
  void execute(const Experts& op) { mixer_.run(op, row_count(op.selected)); }
  void execute(const Pause& op) { op.action(row_count(op.selected)); }
  int row_count(bool selected) const { return selected ? int(selected_.size()) : rows_; }

  const Kernels& kernels_;
  Pool& pool_;
  const int max_rows_;
  std::vector<Step> steps_;
  int last_product_ = -1;
  std::vector<Line> prepared_;
  Attender attender_{kernels_, pool_};
  Recurrence recurrence_{kernels_, pool_};
  Mixer mixer_{kernels_, pool_};

  // The current batch.
  int rows_ = 0;
  std::vector<int> selected_;
};

}  // namespace hearth
