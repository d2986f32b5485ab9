#include "encoder.h"

#include <algorithm>
#include <memory>

namespace hearth {
namespace {

// Room that is written before it is read.
class Scratch {
 public:
  explicit Scratch(size_t floats) : lines_(new Line[floats * sizeof(float) / sizeof(Line) + 1]) {}
  float* data() const { return reinterpret_cast<float*>(lines_.get()); }

 private:
  std::unique_ptr<Line[]> lines_;
};

}  // namespace

Encoder::Encoder(const Kernels& kernels, int heads, std::vector<EncoderLayer> layers)
    : kernels_(kernels), heads_(heads), layers_(std::move(layers)) {}

void Encoder::run(float* states, int tokens) const {
  const int width = this->width(), head_size = width / heads_;
  int widest = 3 * width;
  for (const EncoderLayer& layer : layers_) widest = std::max(widest, layer.up.output_stride);
  const Scratch wide(size_t(tokens) * widest), prepared(size_t(tokens) * widest);
  const Scratch mixed(size_t(tokens) * width);
  const Scratch of_head(size_t(tokens + kTextUnit) * (head_size + kTextQueries));

  const auto apply = [&](Linear op, const float* input, const float* residual, float* output) {
    op.input = input, op.residual = residual, op.output = output;
    for (int row = 0; row < tokens; ++row) kernels_.prepare(op, row, prepared.data());
    for (int panel = 0; panel < op.panels; ++panel) {
      kernels_.multiply(op, prepared.data(), tokens, panel, op.panel(panel + 1));
    }
  };
  for (const EncoderLayer& layer : layers_) {
    apply(layer.qkv, states, nullptr, wide.data());
    for (int column = 0; column < width; column += head_size) {
      const TextHead head{wide.data() + column, mixed.data() + column, tokens, width, head_size};
      kernels_.attend_text(head, of_head.data());
    }
    apply(layer.attended, mixed.data(), states, states);
    kernels_.layer_norm(layer.after_attention, states, tokens, width);
    apply(layer.up, states, nullptr, wide.data());
    kernels_.gelu(wide.data(), size_t(tokens) * layer.up.output_stride);
    apply(layer.down, wide.data(), states, states);
    kernels_.layer_norm(layer.after_down, states, tokens, width);
  }
}

}  // namespace hearth
