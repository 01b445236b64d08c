// What the doctor makes of given facts. tests/slurm has the rest, on a real cluster.

#include <gtest/gtest.h>

#include <string>
#include <string_view>

#include "engine/slurm/doctor.hpp"

namespace bursar {
namespace {

std::string said_of_shares(std::string_view gres, const std::string& partition) {
  NodeRow node{.name = "n1", .partition = partition};
  for (const auto& [name, read] : node_fields()) {
    if (std::string_view{name} == "Gres") read(node, gres);
  }
  for (const Finding& finding : examine({.nodes = {node}}, SlurmSettings{})) {
    if (finding.check == "shared GPUs" && finding.verdict == Verdict::problem) return finding.found;
  }
  return "";
}

TEST(SlurmDoctor, NamesShardAndMpsInItsOwnPartition) {
  const std::string ours = SlurmSettings{}.partition;
  for (const char* gres : {"gpu:a100:4(S:0,1),shard:a100:32(S:0,1)", "mps:400,gpu:4"}) {
    EXPECT_EQ(said_of_shares(gres, ours), "shard or mps is offered on 1 node, such as n1");
    EXPECT_EQ(said_of_shares(gres, "other"), "");
  }
  for (const char* gres : {"gpu:4", "gpu:mps:4,shards:2", "(null)"}) EXPECT_EQ(said_of_shares(gres, ours), "");
}

}  // namespace
}  // namespace bursar
