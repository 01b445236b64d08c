// What one request sets off for more jobs than a batch has time for.

#include <gtest/gtest.h>

#include <thread>

#include "server/control/jobs.hpp"
#include "world.hpp"

namespace bursar {
namespace {

class Sweeping : public testing::Test {
 protected:
  static constexpr int kQueued = 20'000;

  // Ana's job has every GPU, and Ben's wait.
  void SetUp() override {
    world.start();
    world.submit({{"gpus", 8}, {"budget", "a"}});
    world.caller.person = "ben";
    for (int queued = 0; queued < kQueued; queued += 10'000) world.submit({{"array", "1-10000"}, {"budget", "b"}});
    world.caller.person = "ana";
  }

  [[nodiscard]] std::int64_t count_of(std::string_view rows) const {
    return world.scratch.open(StoreAccess::read)
        ->scalar<std::int64_t>("SELECT COUNT(*) FROM " + std::string{rows})
        .value();
  }

  void finish() {
    while (world.server().loop().jobs().sweeps().under_way()) world.settle();
    world.settle();
  }

  World world{"", "budget,share,members\na,1,ana\nb,1,ana ben\n"};
  PlayedCluster& cluster = world.add_cluster("main", 1);
};

TEST_F(Sweeping, NoJobOfAFormerMemberStartsBeforeItIsHeld) {
  // Ana's run ends as soon as the first of Ben's jobs is held.
  bool ended = false;
  world.server().observers().committed.add([&] {
    if (!ended && world.server().loop().jobs().live().rbegin()->second.hold == Hold::not_member) {
      cluster.runs.front().ends = world.since_boot;
      ended = true;
    }
  });
  world.call("PATCH", "/v1/budgets",
             {{"budgets", json::array{{{"budget", "b"}, {"remove_members", json::array{"ben"}}}}}});
  finish();
  EXPECT_EQ(world.job(1).at("state"), "completed");
  EXPECT_EQ(cluster.runs.size(), 1);
  EXPECT_EQ(count_of("jobs WHERE hold = 'not_member'"), kQueued);

  EXPECT_EQ(world.job(world.submit({{"budget", "a"}})).at("state"), "running");
}

TEST_F(Sweeping, ARestartGoesOnCancellingTheJobsOfSomeoneWhoHasLeftButNotLaterOnes) {
  world.server().tasks().post([this](Context& /*context*/) {
    Sweeps& sweeps = world.server().loop().jobs().sweeps();
    sweeps.cancel_departed("ben", sweeps.jobs_of("ben"), "gone");
  });
  world.server().loop().turn();
  world.server().tasks().post([this](Context& /*context*/) {
    Jobs& jobs = world.server().loop().jobs();
    Job later = *jobs.find(JobId{2});
    later.request.id = jobs.next_id();
    later.array.reset();
    jobs.add(std::move(later));
  });
  world.server().loop().turn();
  ASSERT_GT(count_of("jobs WHERE person = 'ben' AND state = 'queued'"), 1);

  world.start();
  finish();
  EXPECT_EQ(count_of("jobs WHERE state = 'cancelled' AND note = 'gone'"), kQueued);
  EXPECT_EQ(world.job(kQueued + 2).at("state"), "queued");
  EXPECT_EQ(count_of("departures"), 0);
}

TEST_F(Sweeping, RetiringSomeoneCancelsAllTheirJobs) {
  world.call("POST", "/v1/people/ben/retire");
  finish();
  EXPECT_EQ(count_of("jobs WHERE state = 'cancelled' AND person = 'ben'"), kQueued);
  EXPECT_EQ(world.job(1).at("state"), "running");
}

TEST_F(Sweeping, TheLastJobOfADeepQueueIsFreeOnceItsBudgetHasNoShare) {
  const std::string last = "/v1/jobs/" + std::to_string(kQueued + 1);
  world.call("PATCH", last, {{"priority", 1}});
  world.call("PATCH", "/v1/budgets", {{"budgets", json::array{{{"budget", "b"}, {"share", 0}}}}});
  cluster.runs.front().ends = world.since_boot;
  finish();
  EXPECT_EQ(world.get(last).at("state"), "running");
  EXPECT_EQ(count_of("runs WHERE person = 'ben' AND funded = 1"), 0);
}

TEST_F(Sweeping, JobsCanBeReadWhenTheStoreStopsTakingWritesHalfway) {
  world.server().observers().committed.add([&] { world.store_refuses_writes = true; });
  world.call("PATCH", "/v1/budgets",
             {{"budgets", json::array{{{"budget", "b"}, {"remove_members", json::array{"ben"}}}}}});
  ASSERT_NE(world.server().loop().condition().trouble, "");
  ASSERT_LT(count_of("jobs WHERE hold = 'not_member'"), kQueued);
  EXPECT_EQ(world.job(2).as_object()["state"], "queued");

  world.store_refuses_writes = false;
  world.start();
  finish();
  EXPECT_EQ(count_of("jobs WHERE hold = 'not_member'"), kQueued);
}

TEST(Sweeps, ALongOneHoldsUpOtherChangesButNoCancel) {
  World world;
  world.add_cluster("main", 1);
  world.start();
  world.submit({{"gpus", 8}, {"budget", "a"}});
  const JobId waiting{world.submit({{"gpus", 8}, {"budget", "a"}})};
  Sweeps& sweeps = world.server().loop().jobs().sweeps();
  world.server().tasks().post(
      [&](Context& /*context*/) { sweeps.begin(std::vector(500'000, waiting), event::Recheck{}); });
  world.server().loop().turn();
  world.since_boot += std::chrono::seconds{3};

  const auto held = world.send("POST", "/v1/jobs/2/hold");
  const auto cancelled = world.send("POST", "/v1/jobs/1/cancel");
  world.server().loop().turn();
  ASSERT_TRUE(sweeps.under_way());
  EXPECT_EQ(held.wait_for(Duration{}), std::future_status::timeout);
  EXPECT_EQ(cancelled.wait_for(Duration{}), std::future_status::ready);
  EXPECT_EQ(world.job(1).at("state"), "stopping");

  sweeps.begin({}, event::Recheck{});  // It takes the long one's place.
  world.settle();
  EXPECT_EQ(world.job(2).at("waiting").at("cause"), "held");
}

TEST(Sweeps, OneAfterAnotherDoNotKeepJobsFromStarting) {
  World world;
  PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  world.submit({{"gpus", 8}, {"budget", "a"}});
  const JobId waiting{world.submit({{"gpus", 8}, {"budget", "a"}})};
  for (int turn = 0; turn < 10; ++turn) {
    world.server().tasks().post([&](Context& /*context*/) {
      world.server().loop().jobs().sweeps().begin(std::vector(2001, waiting), event::Recheck{});
      std::this_thread::sleep_for(std::chrono::milliseconds{11});  // The batch has no time left to finish it.
    });
    world.server().loop().turn();
    cluster.runs.front().ends = world.since_boot;
    cluster.report_ends();
    world.since_boot += std::chrono::seconds{1};
  }
  EXPECT_EQ(cluster.runs.size(), 2);
}

}  // namespace
}  // namespace bursar
