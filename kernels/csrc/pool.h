#pragma once

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <thread>
#include <vector>

namespace hearth {

// Threads for jobs that last microseconds, on cores that other programs also want.
//
// Each thread gets a contiguous range of a job's tasks, so that it reads memory in one stream, and
// then steals from the ends of the others'. A job waits for its tasks, not for its threads: one
// that is asleep or descheduled holds nobody up unless it is in the middle of a task.
class Pool {
 public:
  explicit Pool(int threads);
  ~Pool();

  int threads() const { return int(ranges_.size()); }

  // Calls `action(task, thread)` for every task, and returns when all have. The caller is thread
  // 0. One caller at a time.
  template <typename Action>
  void run(int tasks, const Action& action) {
    if (tasks == 1 || threads() == 1) {
      for (int task = 0; task < tasks; ++task) action(task, 0);
      return;
    }
    share(tasks, &action, [](const void* closure, int task, int thread) {
      (*static_cast<const Action*>(closure))(task, thread);
    });
  }

  // Calls `action(row)` for every row of a batch, several to a task if there are many.
  template <typename Action>
  void for_each_row(int rows, const Action& action) {
    const int step = rows > kRowsPerTask * threads() ? kRowsPerTask : 1;
    run((rows + step - 1) / step, [&](int task, int) {
      for (int row = task * step; row < std::min(rows, (task + 1) * step); ++row) action(row);
    });
  }

  // The first task in a thread's own range.
  int first_task(int tasks, int thread) const { return int(int64_t(tasks) * thread / threads()); }

 private:
  static constexpr int kRowsPerTask = 4;
  using Call = void (*)(const void* closure, int task, int thread);

  struct alignas(128) Range {
    std::atomic<uint64_t> bounds{0};  // the next task in the low half, the end in the high half
    bool take(bool from_front, int& task);
  };

  void share(int tasks, const void* closure, Call call);
  void work(int thread);
  void serve(int thread);
  void await_job(uint32_t seen);

  std::vector<Range> ranges_;
  std::vector<std::thread> workers_;
  // Read only by a thread that holds a task, which keeps the next job from overwriting them.
  alignas(128) const void* closure_ = nullptr;
  Call call_ = nullptr;
  std::atomic<uint32_t> job_{0};
  alignas(128) std::atomic<int> unfinished_{0};
  alignas(128) std::atomic<int> sleepers_{0};
  std::atomic<bool> closing_{false};
  std::mutex mutex_;
  std::condition_variable wake_;
};

}  // namespace hearth
