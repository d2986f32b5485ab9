// Sampling as a race: each token arrives after an exponential time divided by its weight, and the
// first to arrive wins with just its probability. The times depend only on the key and the token,
// so a draft model that is given the same key tends to draw the same token. Nothing is sorted.
#include "sample.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <vector>

namespace hearth {
namespace {

// The winner among the tokens that weigh more than `floor`, of which `favourite` is one.
int race(const float* weights, const float* arrivals, int size, float floor, int favourite) {
  const auto speed = [&](int token) { return weights[token] / -std::log1p(-arrivals[token]); };
  int winner = favourite;
  float best = speed(favourite);
  for (int token = 0; token < size; ++token) {
    // -log(1 - u) is at least u, so few tokens need their logarithm.
    if (weights[token] <= best * arrivals[token] || weights[token] <= floor) continue;
    if (const float candidate = speed(token); candidate > best) best = candidate, winner = token;
  }
  return winner;
}

float just_below(float weight) { return std::nextafter(weight, 0.f); }

float kth_largest(const float* weights, int size, int k) {
  std::vector<float> largest(weights, weights + k);
  std::make_heap(largest.begin(), largest.end(), std::greater<>());
  for (int token = k; token < size; ++token) {
    if (weights[token] <= largest.front()) continue;
    std::pop_heap(largest.begin(), largest.end(), std::greater<>());
    largest.back() = weights[token];
    std::push_heap(largest.begin(), largest.end(), std::greater<>());
  }
  return largest.front();
}

}  // namespace

int sample(const Kernels& kernels, const float* logits, int size, const Filters& filters,
           uint64_t key) {
  const int favourite = kernels.argmax(logits, size);
  if (filters.temperature < 1e-5f || !std::isfinite(logits[favourite])) return favourite;

  thread_local std::vector<float> scratch;
  const size_t padded = (size + 15) / 16 * 16;
  scratch.resize(2 * padded);
  float* weights = scratch.data();  // the favourite's is 1
  float* arrivals = weights + padded;
  kernels.weigh(logits, size, logits[favourite], filters.temperature, key, weights, arrivals);

  float floor = 0;
  if (filters.top_k > 0 && filters.top_k < size) {
    floor = just_below(kth_largest(weights, size, filters.top_k));
  }
  const float nucleus = filters.top_p * kernels.sum_above(weights, size, floor);
  floor = std::max(floor, just_below(filters.min_p));
  while (true) {
    const int winner = race(weights, arrivals, size, floor, favourite);
    if (filters.top_p >= 1 || weights[winner] >= 1) return winner;
    if (kernels.sum_above(weights, size, weights[winner]) < nucleus) return winner;
    floor = weights[winner];  // it is outside the nucleus, and so is everything lighter
  }
}

}  // namespace hearth
