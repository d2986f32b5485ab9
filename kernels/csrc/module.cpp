// The Python module. It checks every array's size, so that no call can reach outside one.
#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "dispatch.h"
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

void add_linear(Program& program, Format format, Bytes weights, Vector column_scale,
                Vector row_scale, std::optional<Vector> bias, int norm_size, float norm_epsilon,
                bool gated, bool selected, Rows input, std::optional<Rows> residual, Rows output) {
  const int inputs = width_of(program, input), outputs = width_of(program, output);
  const int groups = inputs / kGroup, panels = outputs / (gated ? kHalfPanel : kPanel);
  require(weights.size() == size_t(panels) * groups * group_bytes(format),
          "The weights do not match the buffers.");
  require(!residual || width_of(program, *residual) == outputs,
          "The residual has the wrong width.");
  program.add(Linear{format, groups, panels, weights.data(), data_of(column_scale, inputs),
                     data_of(row_scale, panels * kPanel), data_of(bias, panels * kPanel), norm_size,
                     norm_epsilon, gated, input.data(), residual ? residual->data() : nullptr,
                     output.data(), outputs},
              selected);
}

void add_attention(Program& program, size_t layer, std::optional<Vector> query_norm,
                   std::optional<Vector> key_norm, float norm_epsilon, Rows qkv, Rows output) {
  const KvCache& cache = program.cache();
  const int inputs = width_of(program, qkv), outputs = width_of(program, output);
  require(layer < cache.block_bytes / layer_bytes(cache), "The cache has no such layer.");
  require(inputs >= (cache.heads + 2 * cache.kv_heads) * cache.head_size &&
              outputs >= cache.heads * cache.head_size,
          "The buffers are narrower than the heads.");
  program.add(Attention{cache, int(layer), data_of(query_norm, cache.head_size),
                        data_of(key_norm, cache.head_size), norm_epsilon, qkv.data(), inputs,
                        output.data(), outputs});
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
           "output"_a.noconvert())
      .def("add_select", &add_select, "source"_a.noconvert(), "output"_a.noconvert())
      .def("run", &run, "spans"_a);
}
