#include "pool.h"

#include <chrono>
#include <stdexcept>

namespace hearth {
namespace {

constexpr int kSpinsPerYield = 512;
// Longer than the pause between two steps, so that a busy engine never pays for a wake-up.
constexpr std::chrono::microseconds kAwake{1500};

// Spins briefly, then offers the core to any thread that wants it. Returns whether `done` held.
template <typename Condition>
bool spin(const Condition& done) {
  for (int i = 0; i < kSpinsPerYield; ++i) {
    if (done()) return true;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("isb");
#endif
  }
  std::this_thread::yield();
  return false;
}

}  // namespace

Pool::Pool(int threads) : ranges_(threads > 0 ? threads : 0) {
  if (threads < 1) throw std::invalid_argument("A pool needs at least one thread.");
  for (int thread = 1; thread < threads; ++thread) {
    workers_.emplace_back([this, thread] { serve(thread); });
  }
}

Pool::~Pool() {
  {
    std::lock_guard lock(mutex_);
    closing_ = true;
    ++job_;
  }
  wake_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

bool Pool::Range::take(bool from_front, int& task) {
  uint64_t seen = bounds.load(std::memory_order_relaxed);
  while (true) {
    const uint32_t next = uint32_t(seen), end = uint32_t(seen >> 32);
    if (next == end) return false;
    const uint64_t rest = from_front ? seen + 1 : seen - (uint64_t(1) << 32);
    if (bounds.compare_exchange_weak(seen, rest, std::memory_order_acquire)) {
      task = int(from_front ? next : end - 1);
      return true;
    }
  }
}

void Pool::share(int tasks, const void* closure, Call call) {
  closure_ = closure;
  call_ = call;
  unfinished_.store(tasks, std::memory_order_relaxed);
  for (int thread = 0; thread < threads(); ++thread) {
    const uint64_t next = first_task(tasks, thread), end = first_task(tasks, thread + 1);
    ranges_[thread].bounds.store(end << 32 | next, std::memory_order_release);
  }
  ++job_;
  if (sleepers_ > 0) {
    std::lock_guard lock(mutex_);
    wake_.notify_all();
  }
  work(0);
  while (!spin([this] { return unfinished_.load(std::memory_order_acquire) == 0; })) {
  }
}

void Pool::work(int thread) {
  int finished = 0, task = 0;
  for (int offset = 0; offset < threads(); ++offset) {
    Range& range = ranges_[(thread + offset) % threads()];
    for (; range.take(offset == 0, task); ++finished) call_(closure_, task, thread);
  }
  if (finished) unfinished_.fetch_sub(finished, std::memory_order_release);
}

void Pool::serve(int thread) {
  while (true) {
    const uint32_t seen = job_;
    if (closing_) return;
    work(thread);
    await_job(seen);
  }
}

void Pool::await_job(uint32_t seen) {
  const auto arrived = [&] { return job_ != seen; };
  if (spin(arrived)) return;
  const auto bedtime = std::chrono::steady_clock::now() + kAwake;
  while (std::chrono::steady_clock::now() < bedtime) {
    if (spin(arrived)) return;
  }
  std::unique_lock lock(mutex_);
  ++sleepers_;
  wake_.wait(lock, arrived);
  --sleepers_;
}

}  // namespace hearth
