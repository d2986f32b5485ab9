// Runs every kernel on every instruction set of this processor, and compares each with the portable
// one. It needs no Python, so it can be cross-compiled and run in an emulator.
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
constexpr int kWindow = 100;
constexpr int kQkvWidth = (kHeads + 2 * kKvHeads) * kHeadSize;
// No size here is a whole number of vectors.
constexpr int kKeySize = 10, kValueSize = 37, kTaps = 4, kUsedWidth = kHeads * kValueSize;
constexpr int kChannels = 2 * kKvHeads * kKeySize + kUsedWidth;

// The same random weights and inputs, whichever kernels and chunks it is run with.
class Layer {
 public:
  Layer(const Kernels& kernels, Format format)
      : kernels_(kernels), format_(format), cache_(kBlocks * kBlockBytes) {
    tokens_ = floats(kTokens * kWidth, 1);
    input_ = floats(kTokens * kWidth, 0);
    program_.attender().add_cache({cache_.data(), kBlockBytes, kBlocks, format != Format::Float32,
                                   kKvHeads, kHeadSize, kHeadSize, kWindow});
    float* mixed = add_attention(add_linear(input_, kQkvWidth, false, nullptr));
    output_ = add_linear(add_linear(mixed, kWidth, true, nullptr), kWidth, false, input_);
    output_ = add_row_operations(add_delta_rule(output_), output_);
  }

  // Blocks that the window has left are released, and the state moves between two blocks.
  std::vector<float> run(int chunk) {
    std::vector<float> result;
    std::vector<int> blocks{3, 1, 4, 0, 5, 9, 2, 6, 8, 7};
    std::optional<int> source;
    for (int start = 0; start < kTokens; start += chunk) {
      const int count = std::min(chunk, kTokens - start), saved = start % 3 % 2;
      std::memcpy(input_, tokens_ + start * kWidth, count * kWidth * sizeof(float));
      std::fill_n(blocks.begin(), std::max(0, start + 1 - kWindow) / kBlock, -1);
      program_.run({{start, count, count, {blocks}, StateUse{source, {{count, saved}}}}});
      result.insert(result.end(), output_, output_ + count * kWidth);
      source = saved;
    }
    return result;
  }

  // A product with a panel that these kernels have rounded to four bits.
  std::vector<float> round() {
    constexpr int groups = kWidth / kGroup, rank = 8;
    const float *gains = floats(kWidth * rank, 0.05f), *directions = floats(kWidth * rank, 0.05f);
    float* row_scale = floats(kPanel, 0);
    std::vector<uint8_t> panel(groups * group_bytes(Format::Int4));
    kernels_.round_panel({groups, rank, gains, directions}, tokens_,
                         floats(kPanel * (kWidth + rank), 0), panel.data(), row_scale);
    Linear op = matrix(kPanel);
    op.format = Format::Int4, op.weights = panel.data(), op.row_scale = row_scale;
    op.input = tokens_, op.output = floats(kPanel * kPanel, 0), op.bias = nullptr;
    float* prepared = floats(kPanel * kWidth, 0);
    for (int row = 0; row < kPanel; ++row) kernels_.prepare(op, row, prepared);
    kernels_.multiply(op, prepared, kPanel, 0, op.weights);
    return {op.output, op.output + kPanel * kPanel};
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

  Norm norm(int size) { return {floats(size, 1), size, 1e-5f}; }

  float* add_attention(float* qkv) {
    Attention op{program_.attender().caches()[0], 0, kHeads, qkv, kQkvWidth, nullptr, kWidth};
    op.output = floats(kTokens * kWidth, 0), op.sinks = floats(kHeads, 2);
    for (Norm* each : {&op.query_norm, &op.key_norm, &op.value_norm}) *each = norm(kHeadSize);
    program_.add(
        AttentionLayer{op, 0, 0.15f, {std::vector<float>(19, 0.1f), 1.1f}, false, 0.1f, 32});
    return op.output;
  }

  float* add_delta_rule(const float* input) {
    static constexpr float rates[kHeads] = {0.01f, 0.1f, 1, 100};
    StateCache state{nullptr, 0, 2, kKvHeads, kHeads, kKeySize, kValueSize, kTaps, kChannels};
    state.block_floats = layer_floats(state), state.data = floats(2 * state.block_floats, 1);
    float* output = floats(kTokens * kWidth, 0);
    program_.add(DeltaRule{state, 0, floats(kTaps * kChannels, 1), rates, floats(kHeads, 1), input,
                           kWidth, input_, kWidth, output, kWidth});
    return output;
  }

  // Each gate's result is added to `total`.
  float* add_row_operations(const float* input, float* total) {
    using Kind = RowOp::Kind;
    using Gate = Activation::Kind;
    const auto add = [&](Kind kind, const float* from, const float* other, Gate gate = {}) {
      RowOp op{kind, kUsedWidth, from, kWidth, floats(kTokens * kWidth, 0), kWidth, other, kWidth};
      op.number = 0.7f, op.norm = norm(kValueSize), op.activation = {gate, 1.7f, 0.8f};
      program_.add(op, false);
      return op.output;
    };
    for (Kind kind : {Kind::Norm, Kind::Scale, Kind::Softcap, Kind::Copy}) {
      input = add(kind, input, nullptr);
    }
    for (Gate gate : {Gate::Silu, Gate::Gelu, Gate::Sigmoid, Gate::Clamped}) {
      const Kind kind = gate == Gate::Sigmoid ? Kind::GateAll : Kind::Gate;
      total = add(Kind::Add, add(kind, input, input_, gate), total);
    }
    return total;
  }

  const Kernels& kernels_;
  Format format_;
  std::mt19937 random_{1};
  std::deque<std::vector<float>> arrays_;
  std::vector<uint8_t> cache_;
  Pool pool_{2};
  Program program_{kernels_, pool_, kTokens};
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

// One panel of random codes in this form, times a few tokens, so many at a time.
std::vector<float> multiply_blocks(const Kernels& kernels, const BlockPanel& form, int chunk) {
  constexpr int kInputs = kUnitGroups * kGroup, kRows = 15;
  std::mt19937 random(1);
  std::vector<uint8_t> weights(panel_bytes(form, kUnitGroups));
  const size_t codes = kGroup / kSlab * slab_bytes(form.coding);
  const size_t group =
      codes + kGroup / form.block * (1 + form.has_offsets) * scale_bytes(form.scaling);
  for (size_t i = 0; i < weights.size(); ++i) {
    const size_t from_end = weights.size() - 1 - i;
    const bool is_code = from_end < kUnitGroups * group && from_end % group < codes;
    weights[i] = is_code ? random() : 0x3c + random() % 4;  // as any kind of scale, a fair one
  }
  std::vector<float> input(kRows * kInputs), ones(kInputs, 1), output(kRows * kPanel);
  for (float& value : input) value = int(random() % 2001) - 1000;
  BlockPanel list[2] = {form, form};
  list[1].start = weights.size();
  Linear op{};
  op.format = Format::Blocks, op.groups = kUnitGroups, op.panels = 1, op.output_stride = kPanel;
  op.weights = weights.data(), op.block_panels = list, op.column_scale = op.row_scale = ones.data();
  std::vector<InputBlock> prepared(kRows * kInputs / kInputBlock);
  for (int start = 0; start < kRows; start += chunk) {
    op.input = &input[start * kInputs], op.output = &output[start * kPanel];
    for (int row = 0; row < chunk; ++row) kernels.prepare(op, row, prepared.data());
    kernels.multiply(op, prepared.data(), chunk, 0, op.weights);
  }
  return output;
}

bool blocks_agree(const Kernels& kernels, const Kernels& portable) {
  bool good = true;
  for (int n = 0; n < kCodings * 16; ++n) {
    BlockPanel form{
        0, Coding(n / 16), Scaling(n % 4), uint8_t(kSlab << n / 4 % 2), uint8_t(n / 8 % 2), 8, {}};
    for (int i = 0; i < 16; ++i)
      form.levels[i] = form.coding == Coding::Table8 ? i * 17 - 128 : i * 4 + 3;
    const std::vector<float> whole = multiply_blocks(kernels, form, 15);
    good &= relative_error(whole, multiply_blocks(portable, form, 15)) < 5e-3;
    for (int chunk : {1, 5}) good &= multiply_blocks(kernels, form, chunk) == whole;
  }
  return good;
}

}  // namespace

int main() {
  bool all_good = true;
  for (const Kernels* kernels : supported_kernels()) {
    bool good = blocks_agree(*kernels, find_kernels("portable"));
    for (Format format : {Format::Float32, Format::Int8, Format::Int7, Format::Int4}) {
      good &= agrees(*kernels, find_kernels("portable"), format);
    }
    good &= relative_error(Layer(*kernels, Format::Int4).round(),
                           Layer(find_kernels("portable"), Format::Int4).round()) < 5e-3;
    std::printf("%s %s\n", kernels->name, good ? "agrees" : "DIFFERS");
    all_good &= good;
  }
  return all_good ? 0 : 1;
}
