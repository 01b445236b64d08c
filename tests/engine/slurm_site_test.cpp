// What only newer releases of Slurm print, or only a larger site has. tests/slurm has the rest, on a real cluster.

#include <gtest/gtest.h>

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "engine/slurm/node_domains.hpp"
#include "engine/slurm/partitions.hpp"
#include "formats/input_error.hpp"

namespace bursar {
namespace {

JobRow row_from(int version, const std::map<std::string_view, std::string_view>& values) {
  JobRow row;
  for (const auto& [name, read] : job_fields(version)) read(row, values.contains(name) ? values.at(name) : "");
  return row;
}

TEST(SlurmJobRow, ExclusivityMovedToAFieldOfItsOwn) {
  EXPECT_TRUE(row_from(24, {{"OverSubscribe", "NO"}}).demand.exclusive);
  EXPECT_FALSE(row_from(26, {{"OverSubscribe", "NO"}, {"Exclusive", "NO"}}).demand.exclusive);
  EXPECT_TRUE(row_from(26, {{"OverSubscribe", "NO"}, {"Exclusive", "NODE"}}).demand.exclusive);
}

TEST(SlurmJobRow, AStateThatIsNotKnownHasNotEnded) {
  EXPECT_EQ(row_from(26, {{"State", "EXPEDITING"}}).phase, JobPhase::pending);
  EXPECT_EQ(row_from(26, {{"State", "NOVEL"}}).phase, JobPhase::pending);
  EXPECT_EQ(row_from(26, {{"State", "NOVEL"}, {"NodeList", "n1"}}).phase, JobPhase::running);
  EXPECT_EQ(row_from(26, {{"State", "OUT_OF_MEMORY"}, {"NodeList", "n1"}}).phase, JobPhase::ended);
}

TEST(SlurmPartitions, MistakesInTheirNamesAreRefused) {
  EXPECT_THROW(GatedPartitions({"a", "b"}, {"running"}), InputError);
  EXPECT_THROW(GatedPartitions({"a", "a-run"}, {}), InputError);
  EXPECT_EQ(GatedPartitions({}, {"running"}).find("running")->queue, "gpu");
}

TEST(SlurmAccounting, MinutesSpentInARunPartitionCountAgainstItsQueuesAssociation) {
  Accounting accounting{
      "5|4|nlp|ana|gpu|normal|||||gres/gpu=600|01:40:00|||||\n6|4|nlp|ana|gpu-run|normal|||||||||||\n", ""};
  accounting.read_spending(
      "ClusterName=lab ID=5 GrpWall=100(1.50) GrpTRESMins=cpu=N(9),gres/gpu=600(40)\n"
      "ClusterName=lab ID=6 GrpWall=N(7.25) GrpTRESMins=cpu=N(9),gres/gpu=N(500)\n",
      {});
  const auto& limits = accounting.associations().at("5").limits;
  ASSERT_EQ(limits.size(), 2U);
  EXPECT_EQ(std::pair(limits[0].amount, limits[0].spent), std::pair(600L, 540L));
  EXPECT_EQ(std::pair(limits[1].amount, limits[1].spent), std::pair(100L, 8L));
}

class SlurmBlocks : public testing::Test {
 protected:
  using Names = std::vector<std::string>;

  // n1 and n2 are one block, and n3 and n4 another. Each has 4 GPUs.
  Names nodes_for(int count, const std::vector<int>& used) {
    SlurmSnapshot snapshot{.config = SlurmConfig{{.topology = "BlockName=b1 BlockIndex=0 Nodes=n[1-2] BlockSize=2\n"
                                                              "BlockName=b2 BlockIndex=1 Nodes=n[3-4] BlockSize=2\n"}}};
    for (const int gpus : used) {
      snapshot.nodes.push_back({.name = "n" + std::to_string(snapshot.nodes.size() + 1),
                                .partition = "gpu",
                                .gpus = {.count = 4},
                                .gpus_used = gpus});
    }
    const ReservedNodes reserved;
    const JobReader reader;
    JobSeen job{.nodes = count, .each = {.gpus = 4}};
    NodeDomains domains{snapshot, snapshot.nodes, reserved, reader, pool_};
    EXPECT_EQ(domains.narrow(job, {.partition = "gpu"}, {"gpu"}, before_), "");
    before_ = job.allowed_nodes;
    return before_ ? *before_ : Names{};
  }

 private:
  NodeNamePool pool_;
  NodeNames before_;
};

TEST_F(SlurmBlocks, AGangWaitsInOneBlockUntilAnotherHasRoom) {
  EXPECT_EQ(nodes_for(2, {4, 1, 0, 4}), (Names{"n3", "n4"}));
  EXPECT_EQ(nodes_for(2, {0, 1, 4, 4}), (Names{"n3", "n4"}));
  EXPECT_EQ(nodes_for(2, {0, 0, 4, 4}), (Names{"n1", "n2"}));
}

TEST_F(SlurmBlocks, AJobOfOneNodeOrLargerThanABlockMayGoAnywhere) {
  EXPECT_EQ(nodes_for(1, {0, 0, 0, 0}), Names{});
  EXPECT_EQ(nodes_for(3, {0, 0, 0, 0}).size(), 4U);
}

}  // namespace
}  // namespace bursar
