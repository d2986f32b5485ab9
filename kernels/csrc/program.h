#pragma once

#include <functional>
#include <variant>
#include <vector>

#include "experts.h"
#include "kernels.h"
#include "pool.h"

namespace hearth {

// Consecutive tokens of one sequence in a batch.
struct Span {
  int position;  // of the first
  int tokens;
  int outputs;  // how many of the last ones are selected
  std::vector<int> blocks;
};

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
// The buffers, weights and cache belong to the caller and must outlive it.
class Program {
 public:
  Program(const Kernels& kernels, Pool& pool, const KvCache& cache, std::vector<float> frequencies,
          int max_rows);

  const KvCache& cache() const { return cache_; }
  int max_rows() const { return max_rows_; }

  // `selected` says that the input holds only the selected rows.
  void add(const Linear& op, bool selected);
  void add(const Attention& op) { steps_.emplace_back(op); }
  void add(const Select& op) { steps_.emplace_back(op); }
  void add(const Experts& op) { steps_.emplace_back(op); }
  void add(const Pause& op) { steps_.emplace_back(op); }

  // Throws std::invalid_argument for a batch that would reach outside the buffers or the cache.
  void run(const std::vector<Span>& spans);

 private:
  struct Product {
    Linear op;
    bool selected;
    int following;  // the step of the next product, whose weights this one starts to fetch
  };
  struct Slot {
    int block;
    int index;
  };
  struct Piece {
    int tile;
    int chunk;
  };

  void check(const std::vector<Span>& spans) const;
  void place_rows(const std::vector<Span>& spans);
  void plan_attention(const std::vector<Span>& spans);
  size_t partial_size(const Tile& tile) const;
  template <typename Action>
  void for_each_row(int rows, const Action& action);
  void execute(const Product& product);
  void execute(const Attention& op);
  void execute(const Select& op);
  void execute(const Experts& op) { mixer_.run(op, row_count(op.selected)); }
  void execute(const Pause& op) { op.action(row_count(op.selected)); }
  int row_count(bool selected) const { return int(selected ? selected_.size() : slots_.size()); }

  const Kernels& kernels_;
  Pool& pool_;
  const KvCache cache_;
  const std::vector<float> frequencies_;
  const int max_rows_;
  std::vector<std::variant<Product, Attention, Select, Experts, Pause>> steps_;
  int last_product_ = -1;
  std::vector<Line> prepared_;
  Mixer mixer_{kernels_, pool_};

  // The current batch.
  std::vector<Slot> slots_;
  std::vector<float> rotations_;
  std::vector<int> selected_;
  std::vector<Tile> tiles_;
  std::vector<Piece> pieces_;    // empty unless tiles are too few to be tasks of their own
  std::vector<size_t> offsets_;  // into partials_: per tile with pieces, per thread without
  std::vector<Line> partials_;
};

}  // namespace hearth
