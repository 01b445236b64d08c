#include <gtest/gtest.h>

#include <thread>
#include <utility>

#include "world.hpp"

namespace bursar {
namespace {

using Orders = std::vector<std::string>;
using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)

constexpr std::string_view kTwoClusters = "clusters:\n  east: {engine: local}\n  west: {engine: slurm}\n";

JobSeen queued_there(const char* handle, const char* budget, int gpus = 8) {
  return {.handle = handle, .person = "ben", .budget = budget, .each = {.gpus = gpus}, .min_runtime = 1h, .grace = 0s};
}

TEST(Clusters, AJobThatNamesSeveralStaysOnTheFirstThatItRunsOn) {
  World world{kTwoClusters};
  PlayedCluster& east = world.add_cluster("east", 1);
  PlayedCluster& west = world.add_cluster("west", 1);
  world.start();
  world.submit({{"budget", "a"}, {"gpus", 8}, {"clusters", "east"}});
  const std::int64_t either = world.submit({{"budget", "a"}, {"gpus", 8}, {"free", true}, {"grace_seconds", 0}});
  EXPECT_EQ(world.job(either).at("cluster"), "west");
  EXPECT_EQ(west.orders, Orders{"enqueue made-2"});

  west.report({queued_there("77", "b")});
  east.runs.at(0).ends = world.since_boot + 1min;
  for (int starts = 0; starts < 2; ++starts, world.start()) {
    world.pass_time(2min);
    EXPECT_EQ(world.job(either).at("state"), "queued");
    EXPECT_EQ(east.runs.size(), 1U);
  }
  west.runs.at(1).ends = world.since_boot;
  world.settle();
  EXPECT_EQ(world.job(either).at("run").at("cluster"), "west");
  EXPECT_EQ(world.faults(), "[]");
}

TEST(Clusters, EachKeepsItsOwnAccounts) {
  World world{kTwoClusters};
  world.add_cluster("east", 1);
  world.add_cluster("west", 1);
  world.start();
  world.submit({{"budget", "a"}, {"gpus", 6}, {"clusters", "west"}});
  world.pass_time(30min);
  world.start();
  EXPECT_EQ(world.budget("a", "west").used, 3 * kGpuHour);
  EXPECT_EQ(world.budget("a", "east").used, 0);
  EXPECT_EQ(world.call("POST", "/v1/jobs", {{"command", "train"}, {"clusters", "north"}}).at("detail"),
            "there is no cluster 'north': this server has east, west");
}

PlayedCluster& add_cluster_of_n1(World& world, const std::string& name) {
  PlayedCluster& cluster = world.add_cluster(name, 1);
  cluster.nodes.at(0).name = "n1";
  return cluster;
}

TEST(Clusters, ANodeOfTheSameNameHasItsOwnDrainAndBookings) {
  World world{kTwoClusters};
  add_cluster_of_n1(world, "east");
  const PlayedCluster& west = add_cluster_of_n1(world, "west");
  world.start();
  EXPECT_EQ(world.call("POST", "/v1/nodes/n1/drain").at("detail"),
            "several clusters have a node 'n1': write east:n1 or west:n1");
  world.call("POST", "/v1/nodes/east:n1/drain");
  world.submit({{"budget", "a"}, {"gpus", 8}, {"min_runtime_seconds", 7200}});
  const std::int64_t booked = world.submit({{"budget", "b"}, {"gpus", 8}, {"min_runtime_seconds", 60}});
  world.pass_time(40min);
  const json::value booking = world.job(booked).at("booking");
  ASSERT_TRUE(booking.is_object());

  world.start();
  EXPECT_EQ(world.get("/v1/nodes/east:n1").at("state"), "drained");
  EXPECT_EQ(world.get("/v1/nodes/west:n1").at("booked_for"), json::array{booked});
  EXPECT_EQ(world.job(booked).at("booking"), booking);

  west.report({NodeGone{"n1"}});
  world.settle();
  EXPECT_EQ(world.get("/v1/nodes/n1").at("cluster"), "east");
}

TEST(Clusters, EachHasItsOwnLimitsDefaultsAndWindow) {
  World world{
      "policy: {default_min_runtime: 2h}\n"
      "clusters:\n"
      "  east: {engine: local, policy: {max_min_runtime: 30m, window: 1h}}\n"
      "  west: {engine: slurm, policy: {max_min_runtime: 24h}}\n"};
  world.add_cluster("east", 4);
  world.add_cluster("west", 2);
  world.start();
  const auto submit = [&](json::object terms) {
    terms["budget"] = "a";
    return world.job(world.submit(std::move(terms)));
  };
  EXPECT_EQ(submit({{"gpus", 1}, {"clusters", "west"}}).at("min_runtime_seconds"), 7200);
  EXPECT_EQ(submit({{"gpus", 1}}).at("min_runtime_seconds"), 1800);
  EXPECT_EQ(submit({{"gpus", 1}, {"min_runtime_seconds", 36000}}).at("cluster"), "west");
  const json::object too_long{{"command", "x"}, {"budget", "a"}, {"clusters", "east"}, {"min_runtime_seconds", 3600}};
  EXPECT_TRUE(to_text(world.call("POST", "/v1/jobs", too_long)).contains("on cluster east, the minimum runtime is"));

  world.pass_time(3h);
  world.start();
  EXPECT_EQ(world.budget("a", "east").used, kGpuHour);
  EXPECT_EQ(world.budget("a", "west").used, 6 * kGpuHour);
  EXPECT_EQ(world.faults(), "[]");
}

TEST(Clusters, OneInShadowGetsNoJobAndNoOrderWhileTheOtherIsControlled) {
  World world{"clusters:\n  east: {engine: slurm}\n  west: {engine: slurm, shadow: true}\n"};
  const PlayedCluster& east = add_cluster_of_n1(world, "east");
  const PlayedCluster& west = add_cluster_of_n1(world, "west");
  world.start();
  east.report({queued_there("41", "a")});
  west.report({queued_there("41", "a"), queued_there("42", "b"), JobStartedOutside{.handle = "41", .nodes = {"n1"}}});
  world.settle();
  const std::int64_t submitted = world.submit({{"budget", "b"}, {"gpus", 8}});
  world.pass_time(3h);

  EXPECT_EQ(world.job(2).at("run").at("cluster"), "west");
  EXPECT_EQ(world.job(2).at("state"), "running");
  EXPECT_EQ(world.job(3).at("state"), "queued");
  EXPECT_EQ(world.job(submitted).at("cluster"), "east");
  EXPECT_EQ(east.orders.at(1), "stop 1");
  EXPECT_EQ(world.call("POST", "/v1/jobs/2/cancel").at("status"), 409);
  EXPECT_EQ(world.call("POST", "/v1/nodes/west:n1/drain").at("status"), 409);
  EXPECT_EQ(world.call("POST", "/v1/jobs", {{"command", "x"}, {"clusters", "west"}}).at("status"), 409);
  EXPECT_TRUE(west.orders.empty() && west.runs.empty());
  EXPECT_EQ(world.get("/v1/comparison").at("total").at("jobs"), 2);
  EXPECT_EQ(world.faults(), "[]");
}

TEST(EngineQueue, AJobFromThereIsTakenOnceAndHeldAsLongAsItsEngineHoldsIt) {
  World world{"engine: slurm\n"};
  const PlayedCluster& cluster = world.add_cluster("main", 1);
  JobSeen seen = queued_there("41", "a");
  seen.held = "Dependency";
  for (int starts = 0; starts < 2; ++starts) {
    world.start();
    cluster.report({seen});
    world.settle();
  }
  EXPECT_EQ(world.job(1).at("waiting").at("cause"), "engine");

  cluster.report({queued_there("41", "a")});
  world.settle();
  EXPECT_EQ(world.job(1).at("state"), "running");
  EXPECT_EQ(world.get("/v1/jobs").at("items").as_array().size(), 1U);
}

TEST(EngineQueue, AJobThatCannotRunIsRefusedThereWithItsReasonAndBlocksNothing) {
  World world{"engine: slurm\n"};
  const PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  cluster.report({queued_there("41", "a", 9), queued_there("42", "nobody's"), queued_there("43", "a")});
  world.settle();
  EXPECT_EQ(cluster.orders, (Orders{"discard 41", "discard 42"}));
  EXPECT_EQ(world.job(1).at("end_cause"), "refused");
  EXPECT_TRUE(to_text(world.job(2).at("note")).contains("nobody's"));
  EXPECT_EQ(world.job(2).at("budget"), "");
  EXPECT_EQ(world.job(3).at("state"), "running");
}

TEST(EngineQueue, ARefusedJobIsAskedForOnceWhenNodesOrBudgetsWouldTakeIt) {
  World world{"engine: slurm\n"};
  PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  JobSeen wide = queued_there("41", "a");
  wide.nodes = 2;
  JobSeen malformed = queued_there("44", "a");
  malformed.refusal = "it is heterogeneous";
  cluster.report({wide, queued_there("42", "c"), queued_there("43", "c"), malformed});
  world.pass_time(3min);
  EXPECT_EQ(std::exchange(cluster.orders, {}), (Orders{"discard 41", "discard 42", "discard 43", "discard 44"}));

  NodeSpec second = cluster.nodes.at(0);
  second.name = "main2";
  cluster.report({NodeSeen{.node = second}, JobGone{.handle = "43"}});
  world.pass_time(3min);
  EXPECT_EQ(std::exchange(cluster.orders, {}), Orders{"retry 41"});
  cluster.report({wide});
  world.settle();
  EXPECT_EQ(world.job(5).at("state"), "running");

  world.call("PATCH", "/v1/budgets", {{"budgets", json::array{json::object{{"budget", "c"}, {"share", "1"}}}}});
  world.pass_time(3min);
  EXPECT_EQ(cluster.orders, Orders{"retry 42"});
}

TEST(EngineQueue, ACancelledJobDoesNotComeBackAsANewOneAfterARestart) {
  World world{"engine: slurm\n"};
  const PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  cluster.report({queued_there("41", "a"), queued_there("42", "a"), queued_there("43", "a")});
  world.settle();
  world.call("POST", "/v1/jobs/2/cancel");
  world.start();
  cluster.report({queued_there("42", "a"), JobGone{.handle = "43"}});
  world.settle();
  EXPECT_EQ(world.job(3).at("end_cause"), "left_queue");
  EXPECT_EQ(world.job(4).at("status"), 404);
  EXPECT_EQ(cluster.orders.back(), "discard 42");
}

TEST(OwnQueue, AJobPausesAfterAFailedStartEvenAcrossARestart) {
  World world{"engine: slurm\n"};
  PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  const std::int64_t job = world.submit({{"budget", "a"}});
  cluster.runs.at(0).ending = RunEnding::start_failed;
  cluster.runs.at(0).ends = world.since_boot;
  world.settle();
  world.start();
  world.pass_time(9s);
  EXPECT_EQ(world.job(job).at("waiting").at("cause"), "failed_start");
  world.pass_time(1s);
  EXPECT_EQ(cluster.runs.size(), 2);
}

TEST(Shadow, OneComparisonFollowsAnother) {
  World world{"engine: slurm\nshadow: true\n"};
  world.add_cluster("main", 1);
  world.start();
  world.pass_time(1min);
  for (int times = 0; times < 2; ++times) EXPECT_TRUE(world.get("/v1/comparison").as_object().contains("total"));
}

TEST(Shadow, KeepsTheLedgerSaysWhatItWouldChangeAndGivesNoOrder) {
  World world{"engine: slurm\nshadow: true\n"};
  const PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  cluster.report({queued_there("41", "a"), JobStartedOutside{.handle = "41", .nodes = {"main1"}}});
  world.settle();
  world.since_boot += 90min;
  world.start();
  cluster.report({queued_there("42", "b")});
  world.pass_time(1min);
  for (int tries = 0; tries < 5000 && world.get("/v1/differences").at("items").as_array().empty(); ++tries) {
    std::this_thread::sleep_for(10ms);
  }
  world.pass_time(29min);
  cluster.report({RunEnded{.handle = "41", .exit_code = 0}, JobStartedOutside{.handle = "42", .nodes = {"main1"}}});
  world.settle();

  const std::string notes = to_text(world.get("/v1/status").at("notes"));
  for (const char* part : {"started 1 run sooner and stopped 1 run", "for job 2 of budget b; it really ran 29m longer",
                           "on main1; it really waited 29m longer"}) {
    EXPECT_TRUE(notes.contains(part)) << notes;
  }
  EXPECT_EQ(world.budget("a").used, 16 * kGpuHour);
  EXPECT_EQ(world.call("POST", "/v1/jobs/2/cancel").at("status"), 409);
  EXPECT_TRUE(cluster.orders.empty() && cluster.runs.empty());
  EXPECT_EQ(world.faults(), "[]");
}

}  // namespace
}  // namespace bursar
