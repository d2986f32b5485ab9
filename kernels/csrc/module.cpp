// The Python module. It checks every array's size, so that no call can reach outside one.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "dispatch.h"
#include "encoder.h"
#include "machine.h"
#include "program.h"
#include "sample.h"

namespace nb = nanobind;
using namespace nb::literals;
using namespace hearth;

namespace {

template <typename Element, int Dimensions>
using Array = nb::ndarray<Element, nb::ndim<Dimensions>, nb::c_contig, nb::device::cpu>;
using Vector = Array<const float, 1>;
using Rows = Array<float, 2>;
using Bytes = Array<const uint8_t, 1>;
using Unlocked = nb::call_guard<nb::gil_scoped_release>;

int width_of(const Program& program, const Rows& rows) {
  require(int(rows.shape(0)) >= program.max_rows(), "A buffer has too few rows.");
  require(rows.shape(1) % kGroup == 0, "A buffer's width is not a whole number of groups.");
  return int(rows.shape(1));
}

const float* data_of(const std::optional<Vector>& vector, size_t size) {
  require(!vector || vector->size() == size, "A vector has the wrong size.");
  return vector ? vector->data() : nullptr;
}

// Of a buffer that must hold at least so many columns.
int stride_of(const Program& program, const Rows& rows, int64_t columns) {
  require(columns > 0 && width_of(program, rows) >= columns, "A buffer is too narrow.");
  return int(rows.shape(1));
}

using GivenActivation = std::tuple<std::string, float, float>;

Activation activation_of(const GivenActivation& given) {
  const auto& [name, slope, limit] = given;
  using Kind = Activation::Kind;
  if (name == "silu") return {Kind::Silu};
  if (name == "gelu") return {Kind::Gelu};
  if (name == "sigmoid") return {Kind::Sigmoid};
  require(name == "clamped", "There is no such activation.");
  return {Kind::Clamped, slope, limit};
}

using GivenNorm = std::optional<std::tuple<Vector, double>>;

Norm norm_of(const GivenNorm& given, int width) {
  if (!given) return {};
  const auto& [weight, epsilon] = *given;
  require(weight.size() > 0 && width % weight.size() == 0, "A norm does not divide its row.");
  return {weight.data(), int(weight.size()), float(epsilon)};
}

void add_cache(Program& program, Array<uint8_t, 2> blocks, bool half, int kv_heads, int head_size,
               int window) {
  require(head_size > 0 && head_size <= kMaxHeadSize, "The head size is out of range.");
  require(kv_heads > 0, "There are no KV heads.");
  require(window >= 0, "The window is out of range.");
  program.attender().add_cache({blocks.data(), blocks.shape(1), int(blocks.shape(0)), half,
                                kv_heads, head_size, (head_size + 15) / 16 * 16, window});
}

// A product that is not yet tied to its buffers.
Linear describe(Format format, const Bytes& weights, const Vector& column_scale,
                const Vector& row_scale, const std::optional<Vector>& bias, int norm_size,
                float norm_epsilon, bool gated, int inputs, int outputs) {
  const int groups = inputs / kGroup, panels = outputs / (gated ? kHalfPanel : kPanel);
  const bool in_blocks = format == Format::Blocks;
  require(in_blocks || weights.size() == size_t(panels) * groups * group_bytes(format),
          "The weights do not match the buffers.");
  return {format,
          groups,
          panels,
          weights.data(),
          data_of(column_scale, inputs),
          data_of(row_scale, panels * kPanel),
          data_of(bias, panels * kPanel),
          norm_size,
          norm_epsilon,
          gated,
          nullptr,
          nullptr,
          nullptr,
          outputs,
          {},
          in_blocks ? find_block_panels(weights.data(), weights.size(), panels, groups) : nullptr};
}

const float* residual_of(const Program& program, const std::optional<Rows>& residual, int width) {
  require(!residual || width_of(program, *residual) == width, "The residual has the wrong width.");
  return residual ? residual->data() : nullptr;
}

void add_linear(Program& program, Format format, Bytes weights, Vector column_scale,
                Vector row_scale, std::optional<Vector> bias, int norm_size, float norm_epsilon,
                std::optional<GivenActivation> activation, bool selected, Rows input,
                std::optional<Rows> residual, Rows output) {
  Linear op = describe(format, weights, column_scale, row_scale, bias, norm_size, norm_epsilon,
                       activation.has_value(), width_of(program, input), width_of(program, output));
  if (activation) op.activation = activation_of(*activation);
  op.input = input.data();
  op.residual = residual_of(program, residual, op.output_stride);
  op.output = output.data();
  program.add(op, selected);
}

void add_rows(Program& program, RowOp::Kind kind, int width, bool selected, Rows input, Rows output,
              int start, std::optional<Rows> other, float number, GivenNorm norm,
              std::optional<GivenActivation> activation) {
  using Kind = RowOp::Kind;
  const bool is_gate = kind == Kind::Gate || kind == Kind::GateAll;
  require(start >= 0 && other.has_value() == (is_gate || kind == Kind::Add) &&
              norm.has_value() == (kind == Kind::Norm) && activation.has_value() == is_gate,
          "The arguments do not suit the operation.");
  const int input_stride = stride_of(program, input, int64_t(start) + width);
  const int output_stride = stride_of(program, output, width);
  RowOp op{kind, width, input.data() + start, input_stride, output.data(), output_stride};
  if (other) {
    op.other = other->data();
    op.other_stride = stride_of(program, *other, kind == Kind::GateAll ? 1 : width);
  }
  op.number = number;
  op.norm = norm_of(norm, width);
  if (activation) op.activation = activation_of(*activation);
  program.add(op, selected);
}

using Matrix = std::tuple<Format, Bytes, Vector, Vector, std::optional<Vector>>;

void add_experts(Program& program, std::vector<Matrix> gate_and_up, std::vector<Matrix> down,
                 int first, int total, int active, bool normalize, GivenActivation activation,
                 std::optional<Vector> scales, int norm_size, float norm_epsilon, bool selected,
                 Rows scores, Rows input, std::optional<Rows> residual, Rows output) {
  const int width = width_of(program, input), held = int(down.size());
  require(held > 0 && gate_and_up.size() == down.size(), "Each expert needs two matrices.");
  require(first >= 0 && first + held <= total && active > 0 && active <= total &&
              total <= std::min(kMaxExperts, width_of(program, scores)),
          "A number of experts is out of range.");
  require(width_of(program, output) == width, "The widths differ.");
  const int hidden = int(std::get<2>(down[0]).size());
  require(hidden > 0 && hidden % kGroup == 0, "An expert is not a whole number of groups wide.");
  const auto describe_all = [&](const std::vector<Matrix>& matrices, bool gated) {
    std::vector<Linear> ops;
    for (const auto& [format, weights, columns, rows, bias] : matrices) {
      ops.push_back(describe(format, weights, columns, rows, bias, gated ? norm_size : 0,
                             norm_epsilon, gated, gated ? width : hidden, gated ? hidden : width));
      ops.back().activation = activation_of(activation);
    }
    return ops;
  };
  program.add(Experts{describe_all(gate_and_up, true), describe_all(down, false), first, total,
                      active, normalize, selected, scores.data(), int(scores.shape(1)),
                      input.data(), residual_of(program, residual, width), output.data(),
                      data_of(scales, total)});
}

void add_pause(Program& program, std::function<void(int)> action, bool selected) {
  program.add(Pause{std::move(action), selected});
}

using GivenRope = std::tuple<std::vector<float>, float, std::vector<int>, std::vector<float>>;

void add_attention(Program& program, size_t cache_index, size_t layer, int heads, float scale,
                   Rows qkv, Rows output, std::optional<GivenRope> rope, GivenNorm query_norm,
                   GivenNorm key_norm, GivenNorm value_norm, std::optional<Vector> sinks,
                   bool borrows_kv, bool sees_ahead, std::optional<std::pair<float, int>> growth) {
  require(cache_index < program.attender().caches().size(), "There is no such cache.");
  const KvCache& cache = program.attender().caches()[cache_index];
  const int size = cache.head_size;
  const size_t page_bytes = size_t(2) * kBlock * cache.padded_head_size * (cache.half ? 2 : 4);
  require(layer < cache.block_bytes / (cache.kv_heads * page_bytes),
          "The cache has no such layer.");
  require(heads > 0 && heads % cache.kv_heads == 0, "The KV heads do not divide the heads.");
  const int64_t all_heads = heads + (borrows_kv ? 0 : 2 * int64_t(cache.kv_heads));
  const Attention op{cache,
                     int(layer),
                     heads,
                     qkv.data(),
                     stride_of(program, qkv, all_heads * size),
                     output.data(),
                     stride_of(program, output, int64_t(heads) * size),
                     norm_of(query_norm, size),
                     norm_of(key_norm, size),
                     norm_of(value_norm, size),
                     data_of(sinks, heads),
                     borrows_kv};
  AttentionLayer described{op, int(cache_index), scale, {}, sees_ahead};
  if (rope) {
    const auto& [frequencies, factor, axes, long_frequencies] = *rope;
    require(2 * frequencies.size() <= size_t(size), "RoPE turns more dimensions than a head has.");
    require(axes.empty() || axes.size() == frequencies.size(), "Each frequency needs one axis.");
    for (int axis : axes) require(axis >= 0 && axis < kAxes, "There is no such axis.");
    require(long_frequencies.empty() || long_frequencies.size() == frequencies.size(),
            "Each frequency needs one for long spans.");
    described.rope = {frequencies, factor, axes, long_frequencies};
  }
  if (growth) std::tie(described.growth_rate, described.growth_period) = *growth;
  require(described.growth_period > 0, "The period of growth is out of range.");
  program.add(described);
}

void add_delta_rule(Program& program, Rows blocks, size_t layer, int key_heads, int value_heads,
                    int key_size, int value_size, Array<const float, 2> convolution, Vector rates,
                    Vector biases, Rows qkv, Rows gates, Rows output) {
  for (int size : {key_heads, value_heads, key_size, value_size}) {
    require(size > 0 && size <= 1 << 10, "A size of the state is out of range.");
  }
  require(value_heads % key_heads == 0, "The key heads do not divide the value heads.");
  const int channels = 2 * key_heads * key_size + value_heads * value_size;
  const size_t taps = convolution.shape(0);
  require(taps > 0 && taps <= kMaxTaps && convolution.shape(1) == size_t(channels),
          "The convolution has the wrong shape.");
  const StateCache cache{blocks.data(), blocks.shape(1), int(blocks.shape(0)),
                         key_heads,     value_heads,     key_size,
                         value_size,    int(taps),       channels};
  require(layer < cache.block_floats / layer_floats(cache), "The state has no such layer.");
  program.add(DeltaRule{cache, int(layer), convolution.data(), data_of(rates, value_heads),
                        data_of(biases, value_heads), qkv.data(), stride_of(program, qkv, channels),
                        gates.data(), stride_of(program, gates, 2 * value_heads), output.data(),
                        stride_of(program, output, value_heads * value_size)});
}

void add_select(Program& program, Rows input, Rows output) {
  require(width_of(program, input) == width_of(program, output), "The widths differ.");
  program.add(Select{input.data(), output.data(), int(input.shape(1))});
}

using Pairs = std::vector<std::pair<int, int>>;
using GivenState = std::optional<std::pair<std::optional<int>, Pairs>>;
using Places = nb::ndarray<const int32_t, nb::shape<-1, kAxes>, nb::c_contig, nb::device::cpu>;
using GivenSpan = std::tuple<int, int, int, std::vector<std::vector<int>>, GivenState,
                             std::optional<Places>, Pairs, bool>;

void run(Program& program, std::vector<GivenSpan> batch) {
  std::vector<Span> spans;
  for (auto& [position, tokens, outputs, blocks, state, places, together, is_long] : batch) {
    Span& span = spans.emplace_back(Span{position, tokens, outputs, std::move(blocks)});
    if (state) span.state = StateUse{state->first, std::move(state->second)};
    if (places) span.places.assign(places->data(), places->data() + places->size());
    span.together = std::move(together);
    span.is_long = is_long;
  }
  nb::gil_scoped_release unlocked;
  program.run(spans);
}

void round_to_int4(const Kernels& kernels, Pool& pool, Array<const float, 2> rows,
                   Array<const float, 3> gains, Array<const float, 3> directions,
                   Array<uint8_t, 2> panels, Array<float, 1> row_scale) {
  const size_t groups = gains.shape(0), rank = gains.shape(2), inputs = groups * kGroup;
  require(gains.shape(1) == kGroup && directions.shape(0) == groups &&
              directions.shape(1) == rank && directions.shape(2) == kGroup &&
              rank % kTextQueries == 0,
          "The feedback has the wrong shape.");
  require(rows.shape(0) == panels.shape(0) * kPanel && rows.shape(1) == inputs &&
              panels.shape(1) == groups * group_bytes(Format::Int4) &&
              row_scale.size() == rows.shape(0),
          "The rows do not match the panels.");
  const Feedback feedback{int(groups), int(rank), gains.data(), directions.data()};
  std::vector<std::vector<Line>> scratch(pool.threads());
  for (auto& lines : scratch) room_for(lines, kPanel * (inputs + rank));
  nb::gil_scoped_release unlocked;
  pool.run(int(panels.shape(0)), [&](size_t panel, int thread) {
    kernels.round_panel(feedback, rows.data() + panel * kPanel * inputs, scratch[thread][0].values,
                        panels.data() + panel * panels.shape(1), row_scale.data() + panel * kPanel);
  });
}

using GivenLayerNorm = std::tuple<Vector, Vector, double>;
using Layer = std::tuple<Matrix, Matrix, GivenLayerNorm, Matrix, Matrix, GivenLayerNorm>;

void make_encoder(Encoder* self, const Kernels& kernels, int width, int heads,
                  std::vector<Layer> layers) {
  require(!layers.empty(), "An encoder needs a layer.");
  require(width > 0 && width <= 1 << 16 && width % kGroup == 0, "The width is out of range.");
  require(heads > 0 && width % heads == 0 && width / heads % kTextUnit == 0,
          "The head size is not a multiple of 32.");
  const auto product = [](const Matrix& matrix, int inputs, int outputs) {
    const auto& [format, weights, columns, rows, bias] = matrix;
    return describe(format, weights, columns, rows, bias, 0, 0, false, inputs, outputs);
  };
  const auto norm = [width](const GivenLayerNorm& given) {
    const auto& [scale, shift, epsilon] = given;
    return LayerNorm{data_of(scale, width), data_of(shift, width), float(epsilon)};
  };
  std::vector<EncoderLayer> described;
  for (const auto& [qkv, attended, after_attention, up, down, after_down] : layers) {
    const int hidden = int(std::get<2>(down).size());
    require(hidden > 0 && hidden % kGroup == 0, "A layer is not a whole number of groups wide.");
    described.push_back({product(qkv, width, 3 * width), product(attended, width, width),
                         product(up, width, hidden), product(down, hidden, width),
                         norm(after_attention), norm(after_down)});
  }
  new (self) Encoder(kernels, heads, std::move(described));
}

void encode(const Encoder& encoder, Rows states) {
  require(states.shape(1) == size_t(encoder.width()), "The states have the wrong width.");
  require(states.shape(0) <= 1 << 16, "The text is too long.");
  nb::gil_scoped_release unlocked;
  if (states.shape(0) > 0) encoder.run(states.data(), int(states.shape(0)));
}

// Keeps the GIL: it takes microseconds, and getting the GIL back can take milliseconds.
int sample_row(const Kernels& kernels, Vector logits, float temperature, int top_k, float top_p,
               float min_p, uint64_t key) {
  require(logits.size() > 0, "There are no logits.");
  return sample(kernels, logits.data(), int(logits.size()), {temperature, top_k, top_p, min_p},
                key);
}

void release_free_memory() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

}  // namespace

NB_MODULE(_native, m) {
  nb::set_leak_warnings(false);  // an engine's thread may hold its program until the process ends
  m.attr("CODEBOOK") = std::vector<int>(std::begin(kCodebook), std::end(kCodebook));
  m.attr("MAX_HEAD_SIZE") = kMaxHeadSize;

  nb::enum_<Format>(m, "Format")
      .value("FLOAT32", Format::Float32)
      .value("INT8", Format::Int8)
      .value("BLOCKS", Format::Blocks)
      .value("INT7", Format::Int7)
      .value("INT4", Format::Int4);

  nb::enum_<RowOp::Kind>(m, "RowOp")
      .value("COPY", RowOp::Kind::Copy)
      .value("NORM", RowOp::Kind::Norm)
      .value("GATE", RowOp::Kind::Gate)
      .value("GATE_ALL", RowOp::Kind::GateAll)
      .value("ADD", RowOp::Kind::Add)
      .value("SCALE", RowOp::Kind::Scale)
      .value("SOFTCAP", RowOp::Kind::Softcap);

  nb::class_<Pool>(m, "Pool").def(nb::init<int>(), "threads"_a);

  nb::class_<Kernels>(m, "Kernels")
      .def_ro("name", &Kernels::name)
      .def("sample", &sample_row)
      .def("round_to_int4", &round_to_int4, "pool"_a, "rows"_a, "gains"_a, "directions"_a,
           "panels"_a.noconvert(), "row_scale"_a.noconvert())
      .def("multiply_rate", &multiply_rate, Unlocked())
      .def("read_rate", [](const Kernels& kernels, Pool& pool, Bytes data) {
        nb::gil_scoped_release unlocked;
        return read_rate(kernels, pool, data.data(), data.size());
      });
  m.def("supported_kernels", &supported_kernels, nb::rv_policy::reference);
  m.def("find_kernels", &find_kernels, nb::rv_policy::reference);
  m.def("release_free_memory", &release_free_memory);

  // The program keeps pointers into these arrays, so none may be a converted copy.
  nb::class_<Program>(m, "Program")
      .def(nb::init<const Kernels&, Pool&, int>(), "kernels"_a, "pool"_a, "max_rows"_a,
           nb::keep_alive<1, 3>())
      .def("add_cache", &add_cache, "blocks"_a.noconvert(), "half"_a, "kv_heads"_a, "head_size"_a,
           "window"_a)
      .def("add_linear", &add_linear, "layout"_a, "weights"_a.noconvert(),
           "column_scale"_a.noconvert(), "row_scale"_a.noconvert(), "bias"_a.noconvert().none(),
           "norm_size"_a, "norm_epsilon"_a, "activation"_a.none(), "selected"_a,
           "source"_a.noconvert(), "residual"_a.noconvert().none(), "output"_a.noconvert())
      .def("add_rows", &add_rows, "kind"_a, "width"_a, "selected"_a, "source"_a.noconvert(),
           "output"_a.noconvert(), "start"_a = 0, "other"_a.noconvert() = nb::none(),
           "number"_a = 0.f, "norm"_a.noconvert() = nb::none(), "activation"_a = nb::none())
      .def("add_attention", &add_attention, "cache"_a, "layer"_a, "heads"_a, "scale"_a,
           "qkv"_a.noconvert(), "output"_a.noconvert(), "rope"_a = nb::none(),
           "query_norm"_a.noconvert() = nb::none(), "key_norm"_a.noconvert() = nb::none(),
           "value_norm"_a.noconvert() = nb::none(), "sinks"_a.noconvert() = nb::none(),
           "borrows_kv"_a = false, "sees_ahead"_a = false, "growth"_a = nb::none())
      .def("add_delta_rule", &add_delta_rule, "blocks"_a.noconvert(), "layer"_a, "key_heads"_a,
           "value_heads"_a, "key_size"_a, "value_size"_a, "convolution"_a.noconvert(),
           "rates"_a.noconvert(), "biases"_a.noconvert(), "qkv"_a.noconvert(),
           "gates"_a.noconvert(), "output"_a.noconvert())
      .def("add_experts", &add_experts, "gate_and_up"_a.noconvert(), "down"_a.noconvert(),
           "first"_a, "total"_a, "active"_a, "normalize"_a, "activation"_a,
           "scales"_a.noconvert().none(), "norm_size"_a, "norm_epsilon"_a, "selected"_a,
           "scores"_a.noconvert(), "source"_a.noconvert(), "residual"_a.noconvert().none(),
           "output"_a.noconvert())
      .def("add_pause", &add_pause, "action"_a, "selected"_a)
      .def("add_select", &add_select, "source"_a.noconvert(), "output"_a.noconvert())
      .def("run", &run, "spans"_a);

  nb::class_<Encoder>(m, "Encoder")
      .def("__init__", &make_encoder, "kernels"_a, "width"_a, "heads"_a, "layers"_a.noconvert(),
           nb::keep_alive<1, 5>())
      .def("run", &encode, "states"_a.noconvert());
}
