#include "formats/history/scontrol_nodes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "formats/history/history.hpp"
#include "formats/history/json_items.hpp"
#include "formats/history/tres.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

using NodeFacts = std::map<std::string, std::string, std::less<>>;

NodeSpec node_from(NodeFacts& facts, bool cpus_as_gpus) {
  const std::string& name = facts["NodeName"];
  if (name.empty() || name.contains('[') || name.contains(',')) {
    throw InputError{
        fmt::format("{} is not one node; give what `scontrol show node` prints, not slurm.conf", in_quotes(name))};
  }
  const Tres gres = Tres::parse_gres(facts["Gres"]);
  const Tres configured = Tres::parse(facts["CfgTRES"]);
  const Tres& gpus = gres.gpus() > 0 ? gres : configured;
  const auto count = [&](const char* fact, std::int64_t otherwise, std::int64_t most) {
    return static_cast<std::int32_t>(std::min(facts[fact].empty() ? otherwise : slurm_count(facts[fact]), most));
  };
  const std::int32_t cpus = count("CPUTot", configured.cpus, 1'000'000);
  if (cpus_as_gpus) return {.name = clean_name(name), .resources = {.gpus = cpus}};
  return {.name = clean_name(name),
          .resources = {.gpus = static_cast<std::int32_t>(std::min<std::int64_t>(gpus.gpus(), 1'000'000)),
                        .millicpus = cpus * 1000,
                        .memory_mib = count("RealMemory", configured.memory_mib, 2'000'000'000)},
          .gpu_type = clean_name(gpus.commonest_type())};
}

// Only the first of a name counts: a later one is inside a Reason or a Comment.
void read_node_text(TextSource& source, const std::function<void(NodeFacts&)>& take) {
  NodeFacts facts;
  std::size_t first_line = 0;
  const auto finish = [&] {
    if (facts.contains("NodeName")) about(fmt::format("{}:{}", source.name(), first_line), [&] { take(facts); });
    facts.clear();
  };
  std::string_view line;
  for (std::size_t number = 1; source.next_line(line); ++number) {
    if (trimmed(line).starts_with("NodeName=")) {
      finish();
      first_line = number;
    }
    for (const std::string& word : split_list(line, " \t")) {
      const std::size_t equals = word.find('=');
      if (equals != std::string::npos) facts.emplace(word.substr(0, equals), word.substr(equals + 1));
    }
  }
  finish();
}

}  // namespace

std::vector<NodeSpec> read_scontrol_nodes(TextSource source, bool cpus_as_gpus) {
  const std::string file = source.name();
  std::vector<NodeSpec> nodes;
  std::set<std::string> seen;
  const auto take = [&](NodeFacts& facts) {
    NodeSpec node = node_from(facts, cpus_as_gpus);
    if (seen.insert(node.name).second && node.resources.gpus > 0) nodes.push_back(std::move(node));
  };
  if (begins_like_json(source)) {
    for_each_json_item(std::move(source), "nodes", [&](const json::value& node, std::size_t /*line*/) {
      NodeFacts facts{{"NodeName", std::string{text_at(node, "name")}},
                      {"Gres", std::string{text_at(node, "gres")}},
                      {"CPUTot", std::to_string(number_at(node, "cpus").value_or(0))},
                      {"RealMemory", std::to_string(number_at(node, "real_memory").value_or(0))}};
      take(facts);
    });
  } else {
    read_node_text(source, take);
  }
  if (!nodes.empty()) return nodes;
  throw InputError{seen.empty() ? fmt::format("{} names no node; give what `scontrol show node` prints", file)
                                : fmt::format("no node in {} has GPUs; add --cpus-as-gpus to replay its CPUs", file)};
}

}  // namespace bursar::history
