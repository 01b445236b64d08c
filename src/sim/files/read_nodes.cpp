#include "sim/files/read_nodes.hpp"

#include <fmt/format.h>

#include <array>
#include <map>

#include "formats/csv_reader.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

enum NodeColumn : std::uint8_t { kNodeName, kNodeGpus, kNodeGpuType, kRack, kNodeCluster, kNodeCpus, kNodeMemory };

constexpr auto kNodeColumns = std::to_array<CsvColumn>({
    {"node", Need::required, "node_name hostname"},
    {"gpus", Need::required, "gpu_count"},
    {"gpu_type"},
    {"rack"},
    {"cluster"},
    {"cpus", Need::optional, "cpu"},
    {"memory", Need::optional, "mem"},
});

constexpr std::int64_t kMostGpusInScenario = 10'000'000;

NodeSpec node_in(const CsvReader& row) {
  row.refuse_totals(kNodeName);
  NodeSpec node{.name = std::string{row.name(kNodeName)}};
  if (node.name.contains(' ') || node.name.contains("\u00A0")) {
    row.refuse(kNodeName,
               fmt::format("{} holds a space, which separates nodes in runs.csv; remove it", in_quotes(node.name)));
  }
  node.resources.gpus = static_cast<int>(row.integer(kNodeGpus, 0, kMostGpusOnNode));
  if (row.filled(kNodeCpus)) node.resources.millicpus = row.cpus(kNodeCpus);
  if (row.filled(kNodeMemory)) node.resources.memory_mib = row.memory(kNodeMemory);
  if (row.filled(kNodeGpuType)) node.gpu_type = row.name(kNodeGpuType);
  if (row.filled(kRack)) node.rack = row.name(kRack);
  if (row.filled(kNodeCluster)) node.cluster = row.name(kNodeCluster);
  return node;
}

}  // namespace

std::vector<NodeSpec> read_nodes(TextSource source) {
  CsvReader row{std::move(source), kNodeColumns};
  std::vector<NodeSpec> nodes;
  std::map<std::string, std::size_t> lines;
  std::int64_t gpus = 0;
  while (row.next()) {
    const NodeSpec& node = nodes.emplace_back(node_in(row));
    if (const auto [first, is_new] = lines.emplace(node.name, row.line()); !is_new) {
      row.refuse(fmt::format("node {} is already on line {}; keep one row", in_quotes(node.name), first->second));
    }
    gpus += node.resources.gpus;
    if (gpus > kMostGpusInScenario) row.refuse(fmt::format("this makes over {} GPUs; list fewer", kMostGpusInScenario));
  }
  if (nodes.empty()) throw Mistake(fmt::format("{} lists no nodes; add a row under its header", row.file_name()));
  return nodes;
}

}  // namespace bursar
