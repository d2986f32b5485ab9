// Norms, gates and the other operations on one row at a time.

HEARTH_INLINE Floats times_sigmoid(Floats factor, Floats x) {
  return factor / (1.f + exp2(x * -kLog2e));
}

HEARTH_INLINE Floats gate(const Activation& activation, Floats gates, Floats values) {
  switch (activation.kind) {
    case Activation::Kind::Silu:
      return times_sigmoid(gates * values, gates);
    case Activation::Kind::Gelu:  // (1 + tanh(y)) / 2 is sigmoid(2y)
      return times_sigmoid(gates * values, gates * (gates * gates * 0.0713548163f + 1.5957691216f));
    case Activation::Kind::Sigmoid:
      return times_sigmoid(values, gates);
    case Activation::Kind::Clamped:
      break;
  }
  const Floats limit = splat(activation.limit), held = lesser(limit, gates);
  const Floats within = lesser(limit, greater(-limit, values));
  return times_sigmoid(held * (within + 1.f), held * activation.slope);
}

// Near zero the quotient would lose its digits, and Taylor's series takes over.
HEARTH_INLINE Floats hyperbolic_tangent(Floats x) {
  const Floats distance = greater(x, -x), square = x * x;
  const Floats decay = exp2(distance * (-2 * kLog2e)), far = (1.f - decay) / (1.f + decay);
  Floats series = multiply_add(splat(62.f / 2835), square, splat(-17.f / 315));
  series = multiply_add(series, square, splat(2.f / 15));
  series = multiply_add(series, square, splat(-1.f / 3));
  return distance > 0.3f ? (x < 0.f ? -far : far) : multiply_add(series * square, x, x);
}

HEARTH_INLINE float dot(const float* a, const float* b, int size) {
  Floats total{};
  for (int i = 0; i < size; i += kLanes) {
    total = multiply_add(load_within(a, i, size), load_within(b, i, size), total);
  }
  return sum_of(total);
}

void normalize(const Norm& norm, const float* input, float* output, int width) {
  const int size = norm.size;
  for (int start = 0; start < width; start += size, input += size, output += size) {
    const float factor = 1.f / __builtin_sqrtf(dot(input, input, size) / size + norm.epsilon);
    for (int i = 0; i < size; i += kLanes) {
      const Floats normal = load_within(input, i, size) * factor;
      store_within(output, i, size, normal * load_within(norm.weight, i, size));
    }
  }
}

void transform(const RowOp& op, int row) {
  const int width = op.width;
  const float* input = op.input + size_t(row) * op.input_stride;
  const float* other = op.other ? op.other + size_t(row) * op.other_stride : nullptr;
  float* output = op.output + size_t(row) * op.output_stride;
  const auto map = [&](const auto& change) {
    for (int i = 0; i < width; i += kLanes) {
      store_within(output, i, width, change(load_within(input, i, width), i));
    }
  };
  switch (op.kind) {
    case RowOp::Kind::Copy:
      return map([](Floats x, int) { return x; });
    case RowOp::Kind::Norm:
      return normalize(op.norm, input, output, width);
    case RowOp::Kind::Gate:
      return map(
          [&](Floats x, int i) { return gate(op.activation, load_within(other, i, width), x); });
    case RowOp::Kind::GateAll:
      return map([&](Floats x, int) { return gate(op.activation, splat(*other), x); });
    case RowOp::Kind::Add:
      return map([&](Floats x, int i) { return x + load_within(other, i, width); });
    case RowOp::Kind::Scale:
      return map([&](Floats x, int) { return x * op.number; });
    case RowOp::Kind::Softcap:
      return map([&](Floats x, int) { return hyperbolic_tangent(x / op.number) * op.number; });
  }
}
