#pragma once

// The small notations inside Slurm's output. Nothing here throws: what cannot be read is empty.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "formats/host_lists.hpp"

namespace bursar {

struct GpuCount {
  int count = 0;
  std::string type;

  bool operator==(const GpuCount&) const = default;
};

// The GPUs among resources such as "gres:gpu:4", "gres/gpu:a100=4" or "gpu:a100:4(S:0-1),shard:32".
GpuCount gpus_in(std::string_view resources);

// Whether such resources include parts of GPUs: `shard` or `mps`.
bool has_gpu_shares(std::string_view resources);

// The value of one name in "cpu=4,mem=2G,node=1".
std::string_view value_in(std::string_view list, std::string_view name);

std::int32_t mebibytes_in(std::string_view size);

// The text without whatever is in parentheses.
std::string without_remarks(std::string_view text);

// Whether a node with these features meets a --constraint of names, &, | and parentheses.
bool meets_constraint(std::string_view constraint, const std::vector<std::string>& features);

}  // namespace bursar
