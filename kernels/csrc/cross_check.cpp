// Runs a decoder and an encoder layer on every instruction set of this processor, and compares each
// with the portable one. It needs no Python, so it can be cross-compiled and run in an emulator.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <deque>
#include <random>

#include "dispatch.h"
#include "encoder.h"
#include "program.h"
#include "sample.h"

using namespace hearth;

namespace {

constexpr int kTokens = 150, kHeads = 4, kKvHeads = 2, kHeadSize = 48, kWidth = kHeads * kHeadSize;
constexpr int kWindow = 140;
constexpr int kQkvWidth = (kHeads + 2 * kKvHeads) * kHeadSize;

// The same random weights and inputs, whichever kernels and chunks it is run with.
class Layer {
 public:
  Layer(const Kernels& kernels, Format format)
      : kernels_(kernels),
        format_(format),
        cache_(kBlocks * kBlockBytes),
        program_(kernels, pool_,
                 {cache_.data(), kBlockBytes, kBlocks, format != Format::Float32, kHeads, kKvHeads,
                  kHeadSize, kHeadSize},
                 std::vector<float>(kHeadSize / 2, 0.1f), kTokens) {
    tokens_ = floats(kTokens * kWidth, 1);
    input_ = floats(kTokens * kWidth, 0);
    float* qkv = add_linear(input_, kQkvWidth, false, nullptr);
    float* mixed = floats(kTokens * kWidth, 0);
    program_.add(Attention{program_.cache(), 0, floats(kHeadSize, 1), floats(kHeadSize, 1), 1e-5f,
                           qkv, kQkvWidth, mixed, kWidth, kWindow});
    output_ = add_linear(add_linear(mixed, kWidth, true, nullptr), kWidth, false, input_);
  }

  std::vector<float> run(int chunk) {
    std::vector<float> result;
    for (int start = 0; start < kTokens; start += chunk) {
      const int count = std::min(chunk, kTokens - start);
      std::memcpy(input_, tokens_ + start * kWidth, count * kWidth * sizeof(float));
      program_.run({{start, count, count, {3, 1, 4, 0, 5, 9, 2, 6, 8, 7}}});
      result.insert(result.end(), output_, output_ + count * kWidth);
    }
    return result;
  }

  std::vector<float> encode() {
    const LayerNorm norm{floats(kWidth, 1), floats(kWidth, 1), 1e-5f};
    const EncoderLayer layer{matrix(3 * kWidth), matrix(kWidth), matrix(kWidth),
                             matrix(kWidth),     norm,           norm};
    std::vector<float> states(tokens_, tokens_ + kTokens * kWidth);
    Encoder(kernels_, kWidth / kTextUnit, {layer}).run(states.data(), kTokens);
    return states;
  }

 private:
  static constexpr int kBlocks = 10;
  static constexpr size_t kBlockBytes = kKvHeads * 2 * kBlock * kHeadSize * sizeof(float);

  float* floats(size_t count, float spread) {
    std::vector<float>& values = arrays_.emplace_back(count);
    for (float& value : values) value = spread * (int(random_() % 2001) - 1000) / 1000;
    return values.data();
  }

  Linear matrix(int outputs, bool gated = false) {
    const int groups = kWidth / kGroup, panels = outputs / (gated ? kHalfPanel : kPanel);
    const size_t stride = group_bytes(format_), size = panels * groups * stride;
    auto* weights = reinterpret_cast<uint8_t*>(floats(size / sizeof(float), 500));
    for (size_t i = 0; format_ != Format::Float32 && i < size; ++i) {
      const bool is_scale = format_ == Format::Int4 && i % stride < 2 * kPanel;
      const int largest = format_ == Format::Int7 ? 63 : 127;
      weights[i] = is_scale && i % 2 ? 0x3c : 128 - largest + random_() % (2 * largest + 1);
    }
    const float *columns = floats(kWidth, 1), *rows = floats(panels * kPanel, 1e-3f);
    return {format_, groups, panels, weights, columns, rows,    floats(panels * kPanel, 0.1f),
            kWidth,  1e-5f,  gated,  nullptr, nullptr, nullptr, outputs};
  }

  float* add_linear(const float* input, int outputs, bool gated, const float* residual) {
    Linear op = matrix(outputs, gated);
    op.input = input, op.residual = residual, op.output = floats(kTokens * outputs, 0);
    program_.add(op, false);
    return op.output;
  }

  const Kernels& kernels_;
  Format format_;
  std::mt19937 random_{1};
  std::deque<std::vector<float>> arrays_;
  std::vector<uint8_t> cache_;
  Pool pool_{2};
  Program program_;
  float *tokens_, *input_, *output_;
};

double relative_error(const std::vector<float>& found, const std::vector<float>& expected) {
  double error = 0, size = 0;
  for (size_t i = 0; i < found.size(); ++i) {
    error += std::pow(found[i] - expected[i], 2);
    size += std::pow(expected[i], 2);
  }
  return std::sqrt(error / size);
}

bool agrees(const Kernels& kernels, const Kernels& portable, Format format) {
  const std::vector<float> whole = Layer(kernels, format).run(kTokens);
  const std::vector<float> expected = Layer(portable, format).run(kTokens);
  // A last bit can tip an activation over to the next integer.
  const double bound = format == Format::Float32 ? 1e-5 : 5e-3;
  bool good = relative_error(whole, expected) < bound;
  good &= relative_error(Layer(kernels, format).encode(), Layer(portable, format).encode()) < bound;
  for (int chunk : {1, 7}) good &= Layer(kernels, format).run(chunk) == whole;
  for (uint64_t key = 0; key < 20; ++key) {
    const Filters filters{key % 4 * 0.5f, 50, 0.9f, 0.01f};
    good &= sample(kernels, expected.data(), 1001, filters, key) ==
            sample(portable, expected.data(), 1001, filters, key);
  }
  return good;
}

}  // namespace

int main() {
  bool all_good = true;
  for (const Kernels* kernels : supported_kernels()) {
    bool good = true;
    for (Format format : {Format::Float32, Format::Int8, Format::Int7, Format::Int4}) {
      good &= agrees(*kernels, find_kernels("portable"), format);
    }
    std::printf("%s %s\n", kernels->name, good ? "agrees" : "DIFFERS");
    all_good &= good;
  }
  return all_good ? 0 : 1;
}
