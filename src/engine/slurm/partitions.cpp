#include "engine/slurm/partitions.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar {

GatedPartitions::GatedPartitions(std::vector<std::string> queues, const std::vector<std::string>& runs) {
  if (queues.empty()) queues.push_back(pairs_.front().queue);
  if (!runs.empty() && runs.size() != queues.size()) {
    throw InputError(fmt::format("{} named for {}; name one for each, in the same order",
                                 counted(runs.size(), "run partition"), counted(queues.size(), "partition")));
  }
  pairs_.clear();
  std::set<std::string> named;
  for (std::size_t place = 0; place < queues.size(); ++place) {
    pairs_.push_back({.queue = queues[place], .run = runs.empty() ? queues[place] + "-run" : runs[place]});
    for (const std::string& name : {pairs_.back().queue, pairs_.back().run}) {
      if (!named.insert(name).second) throw InputError(fmt::format("partition {} is named twice", in_quotes(name)));
    }
  }
}

const PartitionPair* GatedPartitions::find(std::string_view partition) const {
  const auto found = std::ranges::find_if(
      pairs_, [&](const PartitionPair& pair) { return pair.queue == partition || pair.run == partition; });
  return found == pairs_.end() ? nullptr : &*found;
}

bool GatedPartitions::is_run(std::string_view partition) const {
  return std::ranges::find(pairs_, partition, &PartitionPair::run) != pairs_.end();
}

bool GatedPartitions::has_all(std::string_view list) const {
  if (!list.contains(',')) return find(list) != nullptr;
  return std::ranges::all_of(split(list, ','), [&](std::string_view name) { return find(name) != nullptr; });
}

std::vector<std::string> GatedPartitions::queues_in(std::string_view list) const {
  std::vector<std::string> queues;
  for (const auto name : split(list, ',')) {
    if (const PartitionPair* pair = find(name)) queues.push_back(pair->queue);
  }
  return queues;
}

std::string GatedPartitions::text() const {
  std::string names;
  for (const PartitionPair& pair : pairs_) names += (names.empty() ? "" : ", ") + pair.queue;
  return fmt::format("partition{} {}", pairs_.size() > 1 ? "s" : "", names);
}

}  // namespace bursar
