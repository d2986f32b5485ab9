#pragma once

#include <vector>

#include "kernels.h"

namespace hearth {

struct EncoderLayer {
  Linear qkv, attended, up, down;  // not yet tied to buffers
  LayerNorm after_attention, after_down;
};

// BERT's layers, for one text on the calling thread. Any number of threads may run it at once.
// The weights belong to the caller and must outlive it.
class Encoder {
 public:
  Encoder(const Kernels& kernels, int heads, std::vector<EncoderLayer> layers);

  int width() const { return layers_[0].down.output_stride; }

  // Replaces the tokens' embeddings, [tokens][width], with their last states.
  void run(float* states, int tokens) const;

 private:
  const Kernels& kernels_;
  const int heads_;
  const std::vector<EncoderLayer> layers_;
};

}  // namespace hearth
