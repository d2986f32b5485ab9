// The Python module. It checks every array's size, so that no call can reach outside one.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/function.h>
#include <nanobind/stl/optional.h>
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

void require(bool condition, const char* message) {
  if (!condition) throw nb::value_error(message);
}

int width_of(const Program& program, const Rows& rows) {
  require(int(rows.shape(0)) >= program.max_rows(), "A buffer has too few rows.");
  require(rows.shape(1) % kGroup == 0, "A buffer's width is not a whole number of groups.");
  return int(rows.shape(1));
}

const float* data_of(const std::optional<Vector>& vector, size_t size) {
  require(!vector || vector->size() == size, "A vector has the wrong size.");
  return vector ? vector->data() : nullptr;
}

size_t layer_bytes(const KvCache& cache) {
  return size_t(cache.kv_heads) * 2 * kBlock * cache.padded_head_size * (cache.half ? 2 : 4);
}

void make_program(Program* self, const Kernels& kernels, Pool& pool, Array<uint8_t, 2> blocks,
                  bool half, int heads, int kv_heads, std::vector<float> frequencies,
                  int max_rows) {
  const int head_size = 2 * int(frequencies.size());
  require(head_size > 0 && head_size <= kMaxHeadSize, "The head size is out of range.");
  require(kv_heads > 0 && heads >= kv_heads && heads % kv_heads == 0,
          "The KV heads do not divide the heads.");
  const KvCache cache{blocks.data(), blocks.shape(1), int(blocks.shape(0)),      half, heads,
                      kv_heads,      head_size,       (head_size + 15) / 16 * 16};
  new (self) Program(kernels, pool, cache, std::move(frequencies), max_rows);
}

// A product that is not yet tied to its buffers.
Linear describe(Format format, const Bytes& weights, const Vector& column_scale,
                const Vector& row_scale, const std::optional<Vector>& bias, int norm_size,
                float norm_epsilon, bool gated, int inputs, int outputs) {
  const int groups = inputs / kGroup, panels = outputs / (gated ? kHalfPanel : kPanel);
  require(weights.size() == size_t(panels) * groups * group_bytes(format),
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
          outputs};
}

const float* residual_of(const Program& program, const std::optional<Rows>& residual, int width) {
  require(!residual || width_of(program, *residual) == width, "The residual has the wrong width.");
  return residual ? residual->data() : nullptr;
}

void add_linear(Program& program, Format format, Bytes weights, Vector column_scale,
                Vector row_scale, std::optional<Vector> bias, int norm_size, float norm_epsilon,
                bool gated, bool selected, Rows input, std::optional<Rows> residual, Rows output) {
  Linear op = describe(format, weights, column_scale, row_scale, bias, norm_size, norm_epsilon,
                       gated, width_of(program, input), width_of(program, output));
  op.input = input.data();
  op.residual = residual_of(program, residual, op.output_stride);
  op.output = output.data();
  program.add(op, selected);
}

using Matrix = std::tuple<Format, Bytes, Vector, Vector, std::optional<Vector>>;

void add_experts(Program& program, std::vector<Matrix> gate_and_up, std::vector<Matrix> down,
                 int first, int total, int active, bool normalize, int norm_size,
                 float norm_epsilon, bool selected, Rows scores, Rows input,
                 std::optional<Rows> residual, Rows output) {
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
    }
    return ops;
  };
  program.add(Experts{describe_all(gate_and_up, true), describe_all(down, false), first, total,
                      active, normalize, selected, scores.data(), int(scores.shape(1)),
                      input.data(), residual_of(program, residual, width), output.data()});
}

void add_pause(Program& program, std::function<void(int)> action, bool selected) {
  program.add(Pause{std::move(action), selected});
}

void add_attention(Program& program, size_t layer, std::optional<Vector> query_norm,
                   std::optional<Vector> key_norm, float norm_epsilon, Rows qkv, Rows output,
                   int window, float score_factor) {
  const KvCache& cache = program.cache();
  const int inputs = width_of(program, qkv), outputs = width_of(program, output);
  require(window >= 0 && window <= 1 << 30, "The window is out of range.");
  require(layer < cache.block_bytes / layer_bytes(cache), "The cache has no such layer.");
  require(inputs >= (cache.heads + 2 * cache.kv_heads) * cache.head_size &&
              outputs >= cache.heads * cache.head_size,
          "The buffers are narrower than the heads.");
  program.add(Attention{cache, int(layer), data_of(query_norm, cache.head_size),
                        data_of(key_norm, cache.head_size), norm_epsilon, qkv.data(), inputs,
                        output.data(), outputs, window, score_factor});
}

void add_select(Program& program, Rows input, Rows output) {
  require(width_of(program, input) == width_of(program, output), "The widths differ.");
  program.add(Select{input.data(), output.data(), int(input.shape(1))});
}

void run(Program& program, std::vector<std::tuple<int, int, int, std::vector<int>>> batch) {
  std::vector<Span> spans;
  for (auto& [position, tokens, outputs, blocks] : batch) {
    spans.push_back({position, tokens, outputs, std::move(blocks)});
  }
  nb::gil_scoped_release unlocked;
  program.run(spans);
}

using Norm = std::tuple<Vector, Vector, double>;
using Layer = std::tuple<Matrix, Matrix, Norm, Matrix, Matrix, Norm>;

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
  const auto norm = [width](const Norm& given) {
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
      .value("INT7", Format::Int7)
      .value("INT4", Format::Int4);

  nb::class_<Pool>(m, "Pool").def(nb::init<int>(), "threads"_a);

  nb::class_<Kernels>(m, "Kernels")
      .def_ro("name", &Kernels::name)
      .def("sample", &sample_row)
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
      .def("__init__", &make_program, "kernels"_a, "pool"_a, "cache"_a.noconvert(), "half"_a,
           "heads"_a, "kv_heads"_a, "frequencies"_a, "max_rows"_a, nb::keep_alive<1, 3>())
      .def("add_linear", &add_linear, "layout"_a, "weights"_a.noconvert(),
           "column_scale"_a.noconvert(), "row_scale"_a.noconvert(), "bias"_a.noconvert().none(),
           "norm_size"_a, "norm_epsilon"_a, "gated"_a, "selected"_a, "source"_a.noconvert(),
           "residual"_a.noconvert().none(), "output"_a.noconvert())
      .def("add_attention", &add_attention, "layer"_a, "query_norm"_a.noconvert().none(),
           "key_norm"_a.noconvert().none(), "norm_epsilon"_a, "qkv"_a.noconvert(),
           "output"_a.noconvert(), "window"_a = 0, "score_factor"_a = 1.f)
      .def("add_experts", &add_experts, "gate_and_up"_a.noconvert(), "down"_a.noconvert(),
           "first"_a, "total"_a, "active"_a, "normalize"_a, "norm_size"_a, "norm_epsilon"_a,
           "selected"_a, "scores"_a.noconvert(), "source"_a.noconvert(),
           "residual"_a.noconvert().none(), "output"_a.noconvert())
      .def("add_pause", &add_pause, "action"_a, "selected"_a)
      .def("add_select", &add_select, "source"_a.noconvert(), "output"_a.noconvert())
      .def("run", &run, "spans"_a);

  nb::class_<Encoder>(m, "Encoder")
      .def("__init__", &make_encoder, "kernels"_a, "width"_a, "heads"_a, "layers"_a.noconvert(),
           nb::keep_alive<1, 5>())
      .def("run", &encode, "states"_a.noconvert());
}
