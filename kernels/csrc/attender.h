#pragma once

#include <vector>

#include "batch.h"
#include "kernels.h"
#include "pool.h"

namespace hearth {

struct Rope {
  std::vector<float> frequencies = {};  // none for a layer without RoPE
  float factor = 1;
  std::vector<int> axes = {};                // for each frequency, or none to follow the positions
  std::vector<float> long_frequencies = {};  // for long spans, or none if they are the same
};

struct AttentionLayer {
  Attention op;
  int cache;  // the index of `op.cache`
  float scale;
  Rope rope = {};
  bool sees_ahead = false;
  float growth_rate = 0;
  int growth_period = 1;
};

// Divides a batch's attention into tasks. Layers that are alike share their angles and their tasks.
class Attender {
 public:
  struct Step {
    AttentionLayer layer;
    int angles;
    int plan;
  };

  Attender(const Kernels& kernels, Pool& pool) : kernels_(kernels), pool_(pool) {}

  const std::vector<KvCache>& caches() const { return caches_; }
  void add_cache(const KvCache& cache) { caches_.push_back(cache); }
  Step add(const AttentionLayer& layer);

  // Throws std::invalid_argument for spans that would reach outside the caches. They must outlive
  // the calls to `run`.
  void begin(const std::vector<Span>& spans);
  void run(const Step& step);

 private:
  struct Angles {
    Rope rope;
    std::vector<float> rotations = {};  // for each row
  };
  struct Piece {
    int tile;
    int chunk;  // counted from the tile's first
  };
  struct Plan {
    int cache;
    int heads;
    bool sees_ahead;
    std::vector<int> blocks = {};  // for each row
    std::vector<Tile> tiles = {};
    std::vector<Piece> pieces = {};    // empty unless tiles are too few to be tasks of their own
    std::vector<size_t> offsets = {};  // into partials_: per tile with pieces, per thread without
  };

  void place_rows(const std::vector<Span>& spans);
  void turn(Angles& angles, const std::vector<Span>& spans);
  void cut_tiles(Plan& plan, const std::vector<Span>& spans);
  void share_out(Plan& plan);
  size_t partial_size(const Plan& plan, const Tile& tile) const;

  const Kernels& kernels_;
  Pool& pool_;
  std::vector<KvCache> caches_;
  std::vector<Angles> angles_;
  std::vector<Plan> plans_;
  std::vector<int> positions_;  // for each row
  std::vector<int> reaches_;    // the last position that each row sees in a layer that sees ahead
  std::vector<Line> partials_;
};

}  // namespace hearth
