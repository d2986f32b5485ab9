#pragma once

#include <string>
#include <vector>

#include "kernels.h"

namespace hearth {

// The kernels that this processor can run, fastest first. The last is the portable set.
std::vector<const Kernels*> supported_kernels();

// Throws std::invalid_argument unless the set of that name is supported.
const Kernels& find_kernels(const std::string& name);

}  // namespace hearth
