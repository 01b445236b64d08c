#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <vector>

#include "core/node.hpp"
#include "formats/history/history.hpp"
#include "formats/text_source.hpp"

namespace bursar::history {

// What a scenario needs and no history says.
struct ReplayTerms {
  std::vector<NodeSpec> nodes;  // Inferred if there are none.
  std::optional<int> gpus_per_node;
  std::optional<TextSource> shares;
  Duration min_runtime{};  // Cut to each job's time limit.
  Duration grace{};
  Duration restart{};
};

struct WrittenScenario {
  std::size_t nodes = 0;
  std::int64_t gpus = 0;
  std::size_t budgets = 0;
  Seconds first_submit = 0;  // The scenario's time zero.
  Seconds last_submit = 0;
};

// Writes nodes.csv, budgets.csv and jobs.csv, and adds what it had to assume to the history.
WrittenScenario write_scenario(History& history, ReplayTerms terms, const std::filesystem::path& folder);

}  // namespace bursar::history
