#include <stdexcept>

#include "kernels.h"

namespace hearth {
namespace {

bool is_valid(const BlockPanel& panel, int groups) {
  return int(panel.coding) < kCodings && panel.scaling <= Scaling::Exponent &&
         (panel.block == kSlab || panel.block == kInputBlock) && panel.has_offsets <= 1 &&
         panel.zero >= -128 && panel.zero <= 255 &&
         (panel.scaling != Scaling::Multiple || groups % kUnitGroups == 0);
}

}  // namespace

size_t panel_bytes(const BlockPanel& panel, int groups) {
  const size_t kinds = 1 + panel.has_offsets;
  const size_t units = panel.scaling == Scaling::Multiple ? groups / kUnitGroups : 0;
  const size_t scales = kGroup / panel.block * kinds * scale_bytes(panel.scaling);
  return groups * (scales + kGroup / kSlab * slab_bytes(panel.coding)) +
         units * kinds * scale_bytes(Scaling::Half);
}

const BlockPanel* find_block_panels(const uint8_t* weights, size_t size, int panels, int groups) {
  const std::invalid_argument mismatch("The weights do not match the buffers.");
  const size_t listed = (size_t(panels) + 1) * sizeof(BlockPanel);
  if (size < listed || (uintptr_t(weights) | size) % alignof(BlockPanel)) throw mismatch;
  const auto* list = reinterpret_cast<const BlockPanel*>(weights + size - listed);
  int64_t start = 0;
  for (int panel = 0; panel < panels; ++panel) {
    if (list[panel].start != start || !is_valid(list[panel], groups)) throw mismatch;
    start += panel_bytes(list[panel], groups);
  }
  if (list[panels].start != start || size_t(start) != size - listed) throw mismatch;
  return list;
}

}  // namespace hearth
