#include <gtest/gtest.h>

#include <thread>

#include "store/facts.hpp"
#include "world.hpp"

namespace bursar {
namespace {

// The worst moment for a pause: a launch is committed, and its order is not yet given.
TEST(PausedLeader, NeitherActsOnItsPlanNorWrites) {
  if (!Scratch::on_postgres()) GTEST_SKIP() << "only PostgreSQL has a standby, and tests/postgres runs this there";
  World world{"engine: slurm\n"};
  const PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  const auto successor = world.scratch.open();
  const auto pause_until_replaced = [&] {
    while (!successor->try_lead()) std::this_thread::sleep_for(Duration{50});
    world.since_boot += kLeaderSilence;
    EXPECT_FALSE(world.server().loop().may_act());
  };
  world.server().tasks().post([&](Context& context) { context.after_commit(pause_until_replaced); });
  cluster.report({JobSeen{.handle = "41", .person = "ben", .budget = "a"}});
  world.settle();
  EXPECT_EQ(successor->scalar<std::string>("SELECT state FROM jobs"), "running");
  EXPECT_TRUE(cluster.runs.empty());

  world.server().tasks().post([](Context& context) { save_fact(context.db(), "stale", 1); });
  world.pass_time(std::chrono::seconds{1});
  EXPECT_EQ(fact(*successor, "stale"), std::nullopt);
  EXPECT_EQ(world.get("/v1/status").at("role"), "standby");
}

}  // namespace
}  // namespace bursar
