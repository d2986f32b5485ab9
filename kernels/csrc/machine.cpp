#include "machine.h"

#include <chrono>

namespace hearth {
namespace {

// `action(task)` returns how much it did.
template <typename Action>
double rate_of(Pool& pool, int tasks, const Action& action) {
  std::atomic<int64_t> done{0};
  const auto start = std::chrono::steady_clock::now();
  pool.run(tasks, [&](int task, int) { done += action(task); });
  return done / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

}  // namespace

double read_rate(const Kernels& kernels, Pool& pool, const uint8_t* data, size_t size) {
  constexpr size_t piece = 1 << 20;
  return rate_of(pool, int(size / piece), [&](int task) {
    kernels.read_memory(data + task * piece, piece);
    return int64_t(piece);
  });
}

double multiply_rate(const Kernels& kernels, Pool& pool) {
  return rate_of(pool, 64 * pool.threads(), [&](int) { return kernels.spin_multipliers(100'000); });
}

}  // namespace hearth
