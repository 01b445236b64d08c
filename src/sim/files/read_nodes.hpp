#pragma once

#include <vector>

#include "core/node.hpp"
#include "formats/text_source.hpp"

namespace bursar {

inline constexpr int kMostGpusOnNode = 1'000'000;

std::vector<NodeSpec> read_nodes(TextSource source);

}  // namespace bursar
