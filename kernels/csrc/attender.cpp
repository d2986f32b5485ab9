#include "attender.h"

#include <algorithm>
#include <cmath>

namespace hearth {
namespace {

constexpr int kTileQueries = 48;
constexpr int kTilesPerThread = 6;  // with fewer, attention is also split along the context

// The index of the first item that `is_alike`, which is `fresh` if there was none.
template <typename Item, typename Test>
int index_in(std::vector<Item>& items, const Item& fresh, const Test& is_alike) {
  const size_t index = std::find_if(items.begin(), items.end(), is_alike) - items.begin();
  if (index == items.size()) items.push_back(fresh);
  return int(index);
}

void check_blocks(const KvCache& cache, const Span& span, const std::vector<int>& blocks) {
  const int last = (span.position + span.tokens - 1) / kBlock;
  require(size_t(last) < blocks.size(), "A span reaches past its blocks.");
  for (int index = cache.horizon(span.position) / kBlock; index <= last; ++index) {
    require(blocks[index] >= 0 && blocks[index] < cache.blocks,
            "A span needs a block that is released or outside the cache.");
  }
}

}  // namespace

Attender::Step Attender::add(const AttentionLayer& layer) {
  const Rope& rope = layer.rope;
  const int angles = index_in(angles_, Angles{rope}, [&](const Angles& other) {
    return other.rope.frequencies == rope.frequencies && other.rope.factor == rope.factor &&
           other.rope.axes == rope.axes && other.rope.long_frequencies == rope.long_frequencies;
  });
  const Plan fresh{layer.cache, layer.op.heads, layer.sees_ahead};
  const int plan = index_in(plans_, fresh, [&](const Plan& other) {
    return other.cache == fresh.cache && other.heads == fresh.heads &&
           other.sees_ahead == fresh.sees_ahead;
  });
  return {layer, angles, plan};
}

void Attender::begin(const std::vector<Span>& spans) {
  place_rows(spans);
  for (Angles& angles : angles_) turn(angles, spans);
  for (Plan& plan : plans_) {
    cut_tiles(plan, spans);
    share_out(plan);
  }
}

void Attender::place_rows(const std::vector<Span>& spans) {
  positions_.clear();
  reaches_.clear();
  for (const Span& span : spans) {
    require(span.blocks.size() == caches_.size(), "A span needs a list of blocks for each cache.");
    require(span.places.empty() || span.places.size() == size_t(span.tokens) * kAxes,
            "A span needs a place for each token.");
    const size_t row = positions_.size();
    for (int token = 0; token < span.tokens; ++token) {
      positions_.push_back(span.position + token);
      reaches_.push_back(span.position + token);
    }
    for (const auto& [start, stop] : span.together) {
      require(0 <= start && start <= stop && stop <= span.tokens,
              "A run of tokens that see each other reaches outside its span.");
      for (int token = start; token < stop; ++token) {
        reaches_[row + token] = std::max(reaches_[row + token], span.position + stop - 1);
      }
    }
  }
}

void Attender::turn(Angles& angles, const std::vector<Span>& spans) {
  const Rope& rope = angles.rope;
  const size_t pairs = rope.frequencies.size();
  angles.rotations.resize(positions_.size() * 2 * pairs);
  float* rotation = angles.rotations.data();
  for (const Span& span : spans) {
    const bool has_places = !rope.axes.empty() && !span.places.empty();
    const bool is_long = span.is_long && !rope.long_frequencies.empty();
    const std::vector<float>& frequencies = is_long ? rope.long_frequencies : rope.frequencies;
    for (int token = 0; token < span.tokens; ++token, rotation += 2 * pairs) {
      for (size_t i = 0; i < pairs; ++i) {
        const int place =
            has_places ? span.places[token * kAxes + rope.axes[i]] : span.position + token;
        const float angle = place * frequencies[i];
        rotation[i] = rope.factor * std::cos(angle);
        rotation[i + pairs] = rope.factor * std::sin(angle);
      }
    }
  }
}

void Attender::cut_tiles(Plan& plan, const std::vector<Span>& spans) {
  const KvCache& cache = caches_[plan.cache];
  plan.blocks.clear();
  for (const Span& span : spans) {
    const std::vector<int>& blocks = span.blocks[plan.cache];
    check_blocks(cache, span, blocks);
    for (int token = 0; token < span.tokens; ++token) {
      plan.blocks.push_back(blocks[(span.position + token) / kBlock]);
    }
  }
  const int tile_tokens = std::max(1, kTileQueries / (plan.heads / cache.kv_heads));
  plan.tiles.clear();
  for (int kv_head = 0; kv_head < cache.kv_heads; ++kv_head) {
    int row = 0;
    for (const Span& span : spans) {
      for (int token = 0; token < span.tokens; token += tile_tokens) {
        const int tokens = std::min(tile_tokens, span.tokens - token);
        const int* reaches = (plan.sees_ahead ? reaches_ : positions_).data() + row + token;
        const int position = span.position + token, first = cache.horizon(position) / kChunk;
        plan.tiles.push_back({span.blocks[plan.cache].data(), reaches, row + token, position,
                              tokens, kv_head, first, reaches[tokens - 1] / kChunk + 1 - first});
      }
      row += span.tokens;
    }
  }
}

// In lines, for one chunk.
size_t Attender::partial_size(const Plan& plan, const Tile& tile) const {
  const KvCache& cache = caches_[plan.cache];
  const size_t queries = size_t(tile.tokens) * (plan.heads / cache.kv_heads);
  return queries * (cache.padded_head_size + kPartialExtra) * sizeof(float) / sizeof(Line);
}

void Attender::share_out(Plan& plan) {
  plan.pieces.clear();
  plan.offsets.clear();
  size_t total = 0, largest = 0;
  int most_chunks = 0;
  for (const Tile& tile : plan.tiles) {
    largest = std::max(largest, tile.chunks * partial_size(plan, tile));
    most_chunks = std::max(most_chunks, tile.chunks);
  }
  if (most_chunks > 1 && int(plan.tiles.size()) < kTilesPerThread * pool_.threads()) {
    for (int index = 0; index < int(plan.tiles.size()); ++index) {
      const Tile& tile = plan.tiles[index];
      plan.offsets.push_back(total);
      total += tile.chunks * partial_size(plan, tile);
      for (int chunk = 0; chunk < tile.chunks; ++chunk) plan.pieces.push_back({index, chunk});
    }
  } else {
    for (int thread = 0; thread < pool_.threads(); ++thread, total += largest) {
      plan.offsets.push_back(total);
    }
  }
  partials_.resize(std::max(partials_.size(), total));
}

// Every row's KV is stored before any is read, so a sequence may use blocks that another one
// fills in the same batch.
void Attender::run(const Step& step) {
  const AttentionLayer& layer = step.layer;
  const Attention& op = layer.op;
  const Plan& plan = plans_[step.plan];
  const int pairs = int(layer.rope.frequencies.size());
  pool_.for_each_row(int(positions_.size()), [&](int row) {
    const int position = positions_[row], periods = position / layer.growth_period;
    const float growth = layer.growth_rate ? layer.growth_rate * std::log1p(float(periods)) : 0;
    const float* rotation = angles_[step.angles].rotations.data() + size_t(row) * 2 * pairs;
    kernels_.store(
        op, row,
        {plan.blocks[row], position % kBlock, pairs, rotation, layer.scale * (1 + growth)});
  });
  const auto attend = [&](const Tile& tile, int chunk, size_t offset) {
    float* partials = partials_[offset + chunk * partial_size(plan, tile)].values;
    kernels_.attend(op, tile, tile.first_chunk + chunk, partials);
  };
  if (plan.pieces.empty()) {
    pool_.run(int(plan.tiles.size()), [&](int task, int thread) {
      const Tile& tile = plan.tiles[task];
      for (int chunk = 0; chunk < tile.chunks; ++chunk) attend(tile, chunk, plan.offsets[thread]);
      kernels_.merge(op, tile, partials_[plan.offsets[thread]].values);
    });
    return;
  }
  pool_.run(int(plan.pieces.size()), [&](int task, int) {
    const auto [tile, chunk] = plan.pieces[task];
    attend(plan.tiles[tile], chunk, plan.offsets[tile]);
  });
  pool_.run(int(plan.tiles.size()), [&](int tile, int) {
    kernels_.merge(op, plan.tiles[tile], partials_[plan.offsets[tile]].values);
  });
}

}  // namespace hearth
