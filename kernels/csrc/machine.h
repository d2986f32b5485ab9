// What the machine can do at best, for benchmarks to compare with.
#pragma once

#include "kernels.h"
#include "pool.h"

namespace hearth {

double read_rate(const Kernels& kernels, Pool& pool, const uint8_t* data, size_t size);  // bytes/s
double multiply_rate(const Kernels& kernels, Pool& pool);  // eight-bit multiply-adds/s

}  // namespace hearth
