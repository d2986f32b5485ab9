#include "program.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>

namespace hearth {
namespace {

constexpr int kTileQueries = 48;
constexpr int kTilesPerThread = 6;  // with fewer, attention is also split along the context
constexpr int kRowsPerTask = 4;

int chunks_of(const Tile& tile) { return (tile.position + tile.tokens - 1) / kChunk + 1; }

}  // namespace

Program::Program(const Kernels& kernels, Pool& pool, const KvCache& cache,
                 std::vector<float> frequencies, int max_rows)
    : kernels_(kernels),
      pool_(pool),
      cache_(cache),
      frequencies_(std::move(frequencies)),
      max_rows_(max_rows) {}

void Program::add(const Linear& op, bool selected) {
  const size_t group = prepared_bytes(op.format);
  prepared_.resize(std::max(prepared_.size(), group * op.groups * max_rows_ / sizeof(Line) + 1));
  const int step = int(steps_.size());
  if (last_product_ >= 0) std::get<Product>(steps_[last_product_]).following = step;
  last_product_ = step;
  steps_.emplace_back(Product{op, selected, step});
}

void Program::run(const std::vector<Span>& spans) {
  check(spans);
  place_rows(spans);
  plan_attention(spans);
  for (const auto& step : steps_) std::visit([this](const auto& op) { execute(op); }, step);
}

void Program::check(const std::vector<Span>& spans) const {
  int64_t rows = 0;
  for (const Span& span : spans) {
    if (span.position < 0 || span.tokens < 1 || span.outputs < 0 || span.outputs > span.tokens) {
      throw std::invalid_argument(
          "A span's position, length or number of outputs is out of range.");
    }
    if (int64_t(span.position) + span.tokens > int64_t(span.blocks.size()) * kBlock) {
      throw std::invalid_argument("A span reaches past its blocks.");
    }
    for (int block : span.blocks) {
      if (block < 0 || block >= cache_.blocks) {
        throw std::invalid_argument("A span names a block outside the cache.");
      }
    }
    rows += span.tokens;
  }
  if (rows > max_rows_) throw std::invalid_argument("The batch has more rows than the buffers.");
}

void Program::place_rows(const std::vector<Span>& spans) {
  slots_.clear();
  rotations_.clear();
  selected_.clear();
  for (const Span& span : spans) {
    for (int token = 0; token < span.tokens; ++token) {
      const int position = span.position + token;
      if (token >= span.tokens - span.outputs) selected_.push_back(int(slots_.size()));
      slots_.push_back({span.blocks[position / kBlock], position % kBlock});
      for (float frequency : frequencies_) rotations_.push_back(std::cos(position * frequency));
      for (float frequency : frequencies_) rotations_.push_back(std::sin(position * frequency));
    }
  }
}

// In lines, for one chunk.
size_t Program::partial_size(const Tile& tile) const {
  const size_t queries = size_t(tile.tokens) * (cache_.heads / cache_.kv_heads);
  return queries * (cache_.padded_head_size + kPartialExtra) * sizeof(float) / sizeof(Line);
}

void Program::plan_attention(const std::vector<Span>& spans) {
  const int tile_tokens = std::max(1, kTileQueries / (cache_.heads / cache_.kv_heads));
  tiles_.clear();
  for (int kv_head = 0; kv_head < cache_.kv_heads; ++kv_head) {
    int row = 0;
    for (const Span& span : spans) {
      for (int token = 0; token < span.tokens; token += tile_tokens) {
        const int tokens = std::min(tile_tokens, span.tokens - token);
        tiles_.push_back({span.blocks.data(), row + token, span.position + token, tokens, kv_head});
      }
      row += span.tokens;
    }
  }

  pieces_.clear();
  offsets_.clear();
  size_t total = 0, largest = 0;
  int most_chunks = 0;
  for (const Tile& tile : tiles_) {
    largest = std::max(largest, chunks_of(tile) * partial_size(tile));
    most_chunks = std::max(most_chunks, chunks_of(tile));
  }
  if (most_chunks > 1 && int(tiles_.size()) < kTilesPerThread * pool_.threads()) {
    for (int tile = 0; tile < int(tiles_.size()); ++tile) {
      offsets_.push_back(total);
      total += chunks_of(tiles_[tile]) * partial_size(tiles_[tile]);
      for (int chunk = 0; chunk < chunks_of(tiles_[tile]); ++chunk)
        pieces_.push_back({tile, chunk});
    }
  } else {
    for (int thread = 0; thread < pool_.threads(); ++thread, total += largest) {
      offsets_.push_back(total);
    }
  }
  partials_.resize(std::max(partials_.size(), total));
}

template <typename Action>
void Program::for_each_row(int rows, const Action& action) {
  const int step = rows > kRowsPerTask * pool_.threads() ? kRowsPerTask : 1;
  pool_.run((rows + step - 1) / step, [&](int task, int) {
    for (int row = task * step; row < std::min(rows, (task + 1) * step); ++row) action(row);
  });
}

void Program::execute(const Product& product) {
  const Linear& op = product.op;
  const Linear& following = std::get<Product>(steps_[product.following]).op;
  const int rows = row_count(product.selected);
  if (rows == 0) return;
  for_each_row(rows, [&](int row) { kernels_.prepare(op, row, prepared_.data()); });
  pool_.run(op.panels, [&](int panel, int thread) {
    const bool last = panel + 1 == pool_.first_task(op.panels, thread + 1);
    const uint8_t* next =
        last ? following.panel(pool_.first_task(following.panels, thread)) : op.panel(panel + 1);
    kernels_.multiply(op, prepared_.data(), rows, panel, next);
  });
}

// Every row's KV is stored before any is read, so a sequence may use blocks that another one
// fills in the same batch.
void Program::execute(const Attention& op) {
  for_each_row(int(slots_.size()), [&](int row) {
    const float* rotation = rotations_.data() + size_t(row) * cache_.head_size;
    kernels_.store(op, row, slots_[row].block, slots_[row].index, rotation);
  });
  const auto attend = [&](const Tile& tile, int chunk, size_t offset) {
    kernels_.attend(op, tile, chunk, partials_[offset + chunk * partial_size(tile)].values);
  };
  if (pieces_.empty()) {
    pool_.run(int(tiles_.size()), [&](int task, int thread) {
      const Tile& tile = tiles_[task];
      for (int chunk = 0; chunk < chunks_of(tile); ++chunk) attend(tile, chunk, offsets_[thread]);
      kernels_.merge(op, tile, partials_[offsets_[thread]].values);
    });
    return;
  }
  pool_.run(int(pieces_.size()), [&](int task, int) {
    const auto [tile, chunk] = pieces_[task];
    attend(tiles_[tile], chunk, offsets_[tile]);
  });
  pool_.run(int(tiles_.size()), [&](int tile, int) {
    kernels_.merge(op, tiles_[tile], partials_[offsets_[tile]].values);
  });
}

void Program::execute(const Select& op) {
  for (size_t i = 0; i < selected_.size(); ++i) {
    std::memcpy(op.output + i * op.width, op.input + size_t(selected_[i]) * op.width,
                op.width * sizeof(float));
  }
}

}  // namespace hearth
