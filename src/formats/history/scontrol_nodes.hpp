#pragma once

#include <vector>

#include "core/node.hpp"
#include "formats/text_source.hpp"

namespace bursar::history {

// The nodes with GPUs in what `scontrol show node` prints: as it is, with -o, or with --json.
std::vector<NodeSpec> read_scontrol_nodes(TextSource source, bool cpus_as_gpus);

}  // namespace bursar::history
