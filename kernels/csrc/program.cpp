#include "program.h"

#include <algorithm>
#include <cstring>

namespace hearth {
namespace {

constexpr int kMaxPosition = 1 << 30;

}  // namespace

void Program::add(const Linear& op, bool selected) {
  const size_t group = prepared_bytes(op.format);
  prepared_.resize(std::max(prepared_.size(), group * op.groups * max_rows_ / sizeof(Line) + 1));
  const int step = int(steps_.size());
  if (last_product_ >= 0) std::get<Product>(steps_[last_product_]).following = step;
  last_product_ = step;
  steps_.emplace_back(Product{op, selected, step});
}

void Program::add(const DeltaRule& op) {
  recurrence_.add(op);
  steps_.emplace_back(op);
}

void Program::run(const std::vector<Span>& spans) {
  count_rows(spans);
  attender_.begin(spans);
  recurrence_.begin(spans);
  for (const Step& step : steps_) std::visit([this](const auto& op) { execute(op); }, step);
}

void Program::count_rows(const std::vector<Span>& spans) {
  rows_ = 0;
  selected_.clear();
  for (const Span& span : spans) {
    require(span.position >= 0 && span.position <= kMaxPosition && span.tokens >= 1 &&
                span.outputs >= 0 && span.outputs <= span.tokens,
            "A span's position, length or number of outputs is out of range.");
    require(span.tokens <= max_rows_ - rows_, "The batch has more rows than the buffers.");
    rows_ += span.tokens;
    for (int row = rows_ - span.outputs; row < rows_; ++row) selected_.push_back(row);
  }
}

void Program::execute(const Product& product) {
  const Linear& op = product.op;
  const Linear& following = std::get<Product>(steps_[product.following]).op;
  const int rows = row_count(product.selected);
  if (rows == 0) return;
  pool_.for_each_row(rows, [&](int row) { kernels_.prepare(op, row, prepared_.data()); });
  pool_.run(op.panels, [&](int panel, int thread) {
    const bool last = panel + 1 == pool_.first_task(op.panels, thread + 1);
    const uint8_t* next =
        last ? following.panel(pool_.first_task(following.panels, thread)) : op.panel(panel + 1);
    kernels_.multiply(op, prepared_.data(), rows, panel, next);
  });
}

void Program::execute(const Transform& transform) {
  pool_.for_each_row(row_count(transform.selected),
                     [&](int row) { kernels_.transform(transform.op, row); });
}

void Program::execute(const Select& op) {
  for (size_t i = 0; i < selected_.size(); ++i) {
    std::memcpy(op.output + i * op.width, op.input + size_t(selected_[i]) * op.width,
                op.width * sizeof(float));
  }
}

}  // namespace hearth
