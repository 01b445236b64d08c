#include <gtest/gtest.h>

#include "world.hpp"

namespace bursar {
namespace {

using std::chrono::hours;
using std::chrono::minutes;

json::object whole_node(const char* budget, const char* min_runtime) {
  return {{"budget", budget}, {"gpus", 8}, {"min_runtime_seconds", min_runtime}, {"grace_seconds", 0}};
}

// An 8-GPU job runs from 22:00 to 02:00, protected for the first three hours.
void run_for_four_hours(World& world, bool with_outage) {
  PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  world.submit(whole_node("a", "3h"));
  ASSERT_EQ(cluster.runs.size(), 1U);
  cluster.runs.front().ends = world.since_boot + hours{4};
  if (with_outage) world.kill();
  world.since_boot += minutes{10};
  if (with_outage) world.start();
  world.settle();
  world.since_boot += hours{3} + minutes{45};
  if (with_outage) world.kill();
  world.since_boot += minutes{10};
  if (with_outage) world.start();
  world.settle();

  const json::value job = world.job(1);
  EXPECT_EQ(cluster.runs.size(), 1U);
  EXPECT_EQ(job.at("state"), "completed");
  EXPECT_EQ(job.at("runs").at(0).at("protected_until"), "2026-10-25T01:00:00Z");
  EXPECT_EQ(world.budget("a").used, 32 * kGpuHour);
  EXPECT_EQ(world.faults(), "[]");
}

TEST(Accounting, AKillAtEachWriteInTurnNeitherLaunchesNorChargesTwice) {
  int write = 0;
  for (bool killed = true; killed && !HasFailure(); ++write) {
    SCOPED_TRACE(testing::Message{} << "killed at write " << write);
    World world;
    world.writes_until_kill = write;
    run_for_four_hours(world, false);
    killed = world.kills > 0;
  }
  EXPECT_GT(write, 20);
}

TEST(Accounting, AJobThatEndsDuringAnOutageIsChargedToItsRealEnd) {
  World world;
  run_for_four_hours(world, true);
}

TEST(Accounting, AKillAtEachWriteOfAPreemptionStopsOnceAndKeepsTheRoomForTheRival) {
  for (int write = 0, killed = 1; killed > 0 && !HasFailure(); ++write) {
    SCOPED_TRACE(testing::Message{} << "killed at write " << write);
    World world;
    const PlayedCluster& cluster = world.add_cluster("main", 1);
    world.start();
    json::object slow_to_stop = whole_node("a", "1h");
    slow_to_stop["grace_seconds"] = 120;
    world.submit(slow_to_stop);
    world.submit(whole_node("b", "1h"));
    world.since_boot += minutes{58};
    world.settle();
    world.writes_until_kill = write;
    world.pass_time(minutes{5});
    killed = world.kills;
    world.writes_until_kill.reset();

    EXPECT_EQ(cluster.runs.size(), 2U);
    EXPECT_EQ(world.job(1).at("runs").at(0).at("stop").at("at"), "2026-10-24T23:00:00Z");
    EXPECT_EQ(world.job(2).at("started_at"), "2026-10-24T23:02:00Z");
    EXPECT_EQ(world.faults(), "[]");
  }
}

TEST(Accounting, NothingStaysPromisedAfterAFailureOrACancellation) {
  World world;
  PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  world.submit(whole_node("a", "8h"));
  world.submit(whole_node("b", "8h"));
  EXPECT_EQ(world.budget("a").promised, 64 * kGpuHour);
  world.call("POST", "/v1/jobs/2/cancel");
  cluster.runs.at(0).ends = world.since_boot + minutes{3};
  cluster.runs.at(0).exit_code = 1;
  world.pass_time(minutes{10});

  for (int starts = 0; starts < 2; ++starts, world.start()) {
    const BudgetStatus failed = world.budget("a");
    const BudgetStatus cancelled = world.budget("b");
    EXPECT_EQ((std::vector{failed.used, failed.promised, cancelled.used, cancelled.promised}),
              (std::vector<Charge>{kGpuHour * 4 / 10, 0, 0, 0}));
  }
}

// Summer time ends in Europe three hours in. The wall clock steps back once under a server, and once between two.
TEST(Accounting, EightRealHoursAreProtectedAndChargedWhateverTheWallClockDoes) {
  World world;
  const PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  world.submit(whole_node("a", "8h"));
  world.submit(whole_node("b", "1h"));
  world.pass_time(hours{1});
  world.wall_at_boot -= minutes{10};
  world.pass_time(hours{3});
  EXPECT_EQ(world.job(1).at("run").at("protected_until"), "2026-10-25T05:50:00Z");
  world.kill();
  world.wall_at_boot -= minutes{10};
  world.start();
  world.pass_time(hours{4} - Duration{1});
  EXPECT_TRUE(cluster.orders.empty());

  world.pass_time(Duration{1});
  EXPECT_EQ(cluster.orders, std::vector<std::string>{"stop 1"});
  EXPECT_EQ(world.budget("a").used, 64 * kGpuHour);
  EXPECT_EQ(world.faults(), "[]");
}

TEST(Accounting, TimeGoesOnAfterARebootAndNeverBack) {
  World world;
  world.add_cluster("main", 1);
  world.start();
  const Time before = world.server().clock().now();
  const auto reboot = [&](const char* boot_id, Duration wall_gap) {
    world.kill();
    world.wall_at_boot += std::exchange(world.since_boot, Duration{}) + wall_gap;
    world.boot_id = boot_id;
    world.start();
    world.submit(whole_node("a", "1h"));
    return world.server().clock().now() - before;
  };
  EXPECT_EQ(reboot("second", minutes{5}), minutes{5});
  EXPECT_EQ(reboot("with a dead clock battery", -std::chrono::days{9000}), minutes{5} + kClockMarkPeriod);
}

TEST(Accounting, AWallClockThatIsWrongAfterARebootCostsNoUseAndRedatesNothing) {
  for (const Duration error : std::vector<Duration>{std::chrono::days{40}, hours{2}, -std::chrono::days{9000}}) {
    World world;
    world.add_cluster("main", 1);
    world.start();
    world.submit(whole_node("a", "1h"));
    world.pass_time(minutes{10});
    world.submit(whole_node("b", "1h"));
    const auto date_of = [&](int job) { return world.job(job).at("submitted_at"); };
    const auto first = date_of(1);
    const auto second = date_of(2);
    const Charge used = world.budget("a").used;

    world.kill();
    world.wall_at_boot += std::exchange(world.since_boot, Duration{}) + hours{3} + error;
    world.boot_id = "second";
    world.start();
    EXPECT_EQ(date_of(2), second);
    const Time third = world.wall_at_boot + world.since_boot - error;
    world.submit(whole_node("b", "1h"));
    world.wall_at_boot -= error;
    world.pass_time(minutes{1});
    world.start();

    EXPECT_EQ((std::vector{date_of(1), date_of(2), date_of(3)}), (std::vector{first, second, json_time(third)}));
    EXPECT_GE(world.budget("a").used, used);
    EXPECT_EQ(world.faults(), "[]");
  }
}

TEST(Clock, CountsALongGapOnlyIfATimeServiceVouchesForItButHoldsDeadlinesToItEitherWay) {
  using std::chrono::days;
  const Time left{days{20'000}};
  for (const bool vouched : {false, true}) {
    Time wall = left + days{40};
    Clock clock{{.boot_id = "second",
                 .since_boot = [] { return Duration{}; },
                 .wall = [&] { return wall; },
                 .wall_is_set = [&] { return vouched; }}};
    clock.resume({.boot_id = "first", .reached = left});
    EXPECT_EQ(clock.now() - left, vouched ? Duration{days{40}} : kClockMarkPeriod);
    EXPECT_EQ(clock.before(clock.now(), days{41}), left - days{1});
    EXPECT_LT(clock.deadline(left, left + days{30}), clock.now());
    wall = left + days{1};
    clock.follow_wall();
    EXPECT_EQ(clock.deadline(left, left + days{30}) > clock.now(), !vouched);
  }
}

TEST(Accounting, ARestartChangesNoStanding) {
  World world{"policy:\n  window: 2h\n"};
  world.add_cluster("main", 2);
  world.start();
  for (const char* budget : {"a", "a", "b", "b", "a"}) {
    world.submit(whole_node(budget, "25m"));
    world.pass_time(minutes{37});
    const BudgetStatus before = world.budget("a");
    world.start();
    const BudgetStatus after = world.budget("a");
    EXPECT_EQ((std::vector{after.used, after.promised, after.allotment}),
              (std::vector{before.used, before.promised, before.allotment}));
  }
  EXPECT_EQ(world.faults(), "[]");
}

}  // namespace
}  // namespace bursar
