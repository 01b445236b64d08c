#include <gmock/gmock.h>

#include <random>

#include "core/ledger/ledger.hpp"
#include "server/budgets/accounts.hpp"
#include "server/budgets/draft.hpp"
#include "server/control/jobs.hpp"
#include "server/jobs/job_records.hpp"
#include "server/jobs/life.hpp"
#include "store/ledger.hpp"
#include "store/migrations.hpp"
#include "store/shares.hpp"
#include "world.hpp"

namespace bursar {
namespace {

std::int64_t count_in(World& world, std::string_view sql) {
  return world.scratch.open(StoreAccess::read)->scalar<std::int64_t>(sql).value();
}

TEST(Growth, EachNewcomerCostsAFewRowsAndTheAccountsStayExact) {
  constexpr int kPeople = 40;
  World world{"", ""};
  world.add_cluster("main", 1);
  world.start();
  const Time begin = world.server().clock().now();
  Charge allotted = 0;
  for (int people = 1; people <= kPeople; ++people) {
    world.caller.person = "p" + std::to_string(people);
    world.submit({{"gpus", 8}});
    if (people == kPeople / 2) world.start();
    world.pass_time(std::chrono::minutes{1});
    if (people >= 3) allotted += scaled(8 * kGpuHour / 60, kWhole / people, kWhole);
  }
  EXPECT_LE(count_in(world, "SELECT (SELECT COUNT(*) FROM share_steps) + (SELECT COUNT(*) FROM share_links)"),
            2 * kPeople);
  const History history = load_history(*world.scratch.open(StoreAccess::read), begin, world.server().clock().now());
  EXPECT_LE(history.shares.size() + history.share_links.size(), 2 * kPeople);

  const BudgetStatus third = world.budget("p3");
  EXPECT_EQ(statement_of(*world.scratch.open(StoreAccess::read), "", begin, world.server().clock().now())
                .at(third.budget)
                .own.allotted,
            allotted);
  world.start();
  EXPECT_EQ(world.budget("p3").allotment, third.allotment);
}

std::map<BudgetId, Fraction> shares_at(const History& history, Time time) {
  std::map<BudgetId, Fraction> own;
  for (const ShareStep& step : history.shares) {
    if (step.time <= time) own[step.budget] = step.portion.whole;
  }
  std::map<BudgetId, Fraction> shares = own;
  for (const ShareLink& link : history.share_links) {
    if (link.time <= time) shares[link.budget] = own[link.leader];
  }
  return shares;
}

TEST(Growth, LinkedSharesReadBackAsTheStepsThatWereSaved) {
  const Scratch scratch;
  const auto db = scratch.open();
  migrate(*db);
  std::mt19937 random{1};
  std::map<Time, std::map<BudgetId, Fraction>> expected;
  std::map<BudgetId, Fraction> present;
  ShareWriter writer;
  Time now{Duration{1}};
  for (int change = 0; change < 400; ++change) {
    now += Duration{random() % 2};
    if (random() % 20 == 0) writer = {};
    const Fraction moved = random() % 4;
    const Fraction moved_to = random() % 4;
    std::vector<ShareStep> steps;
    for (int number = 1; number <= std::min(8, 1 + (change / 20)); ++number) {
      const BudgetId id{number};
      if (present.contains(id) && (present[id] == moved) == (random() % 8 == 0)) continue;
      present[id] = random() % 8 == 0 ? 4 : moved_to;
      steps.push_back({.time = now, .cluster = "main", .budget = id, .portion = {.whole = present[id]}});
    }
    writer.save(*db, steps);
    expected[now] = present;
  }
  ASSERT_GT(db->scalar<int>("SELECT COUNT(*) FROM share_links"), 50);

  for (const Time from : {Time{}, Time{Duration{50}}, Time{Duration{151}}}) {
    History history;
    load_shares(*db, from, history);
    for (auto each = expected.lower_bound(from); each != expected.end(); ++each) {
      ASSERT_EQ(shares_at(history, each->first), each->second) << "at " << each->first.time_since_epoch().count();
    }
  }
}

TEST(Growth, ALedgerComesBackFromTheStoreAfterNewcomersAndOtherChanges) {
  constexpr Duration kWindow = std::chrono::minutes{30};
  constexpr MilliGpus kInService = 1'000'000;  // With whole seconds, it leaves nothing to round.
  const Scratch scratch;
  const auto db = scratch.open();
  migrate(*db);
  std::mt19937 random{1};
  const Time begin{std::chrono::days{1}};
  Time now = begin;
  core::Ledger ledger{Settings{.window = kWindow}, now};
  ledger.record_in_service(begin, kInService);
  BudgetTree tree;
  ShareWriter writer;
  for (int turn = 0; turn < 100; ++turn) {
    ledger.advance(now += std::chrono::seconds{random() % 3 * 41});
    if (random() % 20 == 0) writer = {};
    std::vector<ShareStep> steps;
    for (auto changes = 1 + (random() % 2); changes > 0; --changes) {
      const bool is_new = turn == 0 || random() % 3 > 0;
      Budget budget = is_new ? Budget{.id = tree.next_id(), .path = std::to_string(random())}
                             : tree.budgets()[random() % tree.budgets().size()];
      budget.allocations[""].share.millionths = static_cast<std::int64_t>(random() % 3) * Share::kOne;
      tree.put(budget);
      std::ranges::move(ledger.add_budget(tree, budget.id, "main").shares, std::back_inserter(steps));
    }
    writer.save(*db, steps);

    History history;
    load_shares(*db, now - kWindow, history);
    core::Ledger restored{Settings{.window = kWindow}, now};
    restored.record_in_service(begin, kInService);
    restored.recall_shares(history, "main");
    ASSERT_THAT(restored.set_budgets(tree, "main").shares, testing::IsEmpty()) << "turn " << turn;
    for (const Budget& budget : tree.budgets()) {
      ASSERT_EQ(restored.allotment(restored.account_of(budget.id)), ledger.allotment(ledger.account_of(budget.id)))
          << "turn " << turn;
    }
  }
}

TEST(Growth, NewcomersCostAFewRowsInAStoreThatKeptEqualSharesApart) {
  constexpr int kPeople = 30;
  World world{"", ""};
  world.add_cluster("main", 1);
  world.start();
  const auto welcome = [&](int from) {
    for (int person = from; person < from + kPeople; ++person) {
      world.caller.person = "p" + std::to_string(person);
      world.submit({{"gpus", 8}});
      world.pass_time(std::chrono::minutes{1});
    }
  };
  welcome(0);
  const Charge allotment = world.budget("p3").allotment;
  world.kill();
  {
    const auto db = world.scratch.open();  // As format 1 had them.
    db->execute(
        "INSERT INTO share_steps (cluster, budget, since, whole, own) "
        "SELECT l.cluster, l.budget, s.since, s.whole, s.own FROM share_links AS l "
        "JOIN share_steps AS s ON s.budget = l.leader AND s.since >= l.since",
        {});
    db->execute("DELETE FROM share_links", {});
    db->commit();
  }
  const auto rows = [&] {
    return count_in(world, "SELECT (SELECT COUNT(*) FROM share_steps) + (SELECT COUNT(*) FROM share_links)");
  };
  const std::int64_t before = rows();
  world.start();
  EXPECT_EQ(world.budget("p3").allotment, allotment);
  welcome(kPeople);
  EXPECT_LE(rows() - before, 3 * kPeople);
}

TEST(Growth, AnArrayIsOneDependency) {
  World world{"", "budget,share\na,1\n"};
  PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  const std::int64_t array = world.submit({{"array", "1-100"}});
  const std::int64_t after = world.submit({{"after", json::array{array}}});
  const std::int64_t after_ok = world.submit({{"after_ok", json::array{array}}});
  const std::int64_t after_one = world.submit({{"after_ok", json::array{array + 1}}});
  EXPECT_LT(count_in(world, "SELECT MAX(LENGTH(after_any) + LENGTH(after_ok)) FROM programs"), 20);
  EXPECT_EQ(world.job(after).at("after").as_array().size(), 100);

  cluster.runs.at(0).ends = cluster.runs.at(1).ends = world.since_boot;
  world.start();
  EXPECT_EQ(world.job(after_ok).at("waiting").at("job"), array + 2);
  EXPECT_NE(world.job(after_one).at("waiting").at("cause"), "dependency");
  world.call("POST", "/v1/jobs/50/cancel");
  EXPECT_EQ(world.job(after_ok).at("note"), "job 50 had to complete first, and was cancelled");
  EXPECT_EQ(world.job(after).at("waiting").at("cause"), "dependency");
  world.call("POST", "/v1/jobs/1/cancel", {{"array", true}});
  world.pass_time(std::chrono::minutes{10});
  EXPECT_EQ(world.job(after).at("state"), "running");
}

TEST(Growth, AChangeToAnArrayIsAFewStatementsAndStoresWhatEachJobHas) {
  constexpr int kJobs = 260;
  constexpr int kPlenty = 1'000'000;
  World world{"engine: slurm", "budget,share\na,1\n"};
  world.add_cluster("main", 1);
  world.start();
  world.submit({{"gpus", 8}});
  world.submit({{"array", "1-" + std::to_string(kJobs)}});
  world.submit({});
  world.call("PATCH", "/v1/jobs/100", {{"name", "odd one"}});
  world.call("POST", "/v1/jobs/200/hold");

  const auto change = [&](std::string_view method, const std::string& action, json::object body = {}) {
    body["array"] = true;
    world.writes_until_kill = kPlenty;
    world.call(method, "/v1/jobs/2" + action, body);
    EXPECT_LT(kPlenty - *world.writes_until_kill, 20) << action;
    const auto db = world.scratch.open(StoreAccess::read);
    world.server().tasks().post([&](JobContext& context) {
      for (const auto& [id, job] : context.live_jobs())
        EXPECT_TRUE(load_job(*db, id) == job) << to_string(id) << action;
    });
    world.settle();
    world.pass_time(std::chrono::minutes{1});
  };
  change("PATCH", "", {{"priority", 3}});
  change("POST", "/hold");
  EXPECT_EQ(count_in(world, "SELECT COUNT(*) FROM job_pauses WHERE ended_at IS NULL"), kJobs);
  change("POST", "/release");
  EXPECT_EQ(count_in(world, "SELECT COUNT(*) FROM job_pauses WHERE ended_at > since"), kJobs);
}

TEST(Growth, AnArrayIsStoredByAStatementForEachEvenRunOfIndices) {
  constexpr int kPlenty = 1'000'000;
  World world{"", "budget,share\na,1\n"};
  world.add_cluster("main", 1);
  world.start();
  world.submit({{"gpus", 8}});
  world.writes_until_kill = kPlenty;
  world.submit({{"array", "0-599:3,700,702,1000-1999%250"}});
  EXPECT_LT(kPlenty - *world.writes_until_kill, 20);
  const auto db = world.scratch.open(StoreAccess::read);
  EXPECT_EQ(count_in(world, "SELECT COUNT(*) FROM jobs"), 1203);
  for (const auto& [id, job] : world.server().loop().jobs().live())
    ASSERT_TRUE(load_job(*db, id) == job) << to_string(id);
}

TEST(Growth, AServerThatHadNotCaughtUpWithAFailureLetsNoDependentRun) {
  World world{"", "budget,share\na,1\n"};
  const PlayedCluster& cluster = world.add_cluster("main", 1);
  world.start();
  world.submit({{"gpus", 8}});
  const std::int64_t needed = world.submit({});
  const std::int64_t dependent = world.submit({{"after_ok", json::array{needed}}});
  world.kill();
  {
    const auto db = world.scratch.open();
    const Job job = load_job(*db, JobId{needed}).value();
    save_status(*db, {job.id(), job.id()}, {job, step(job, event::Cancelled{}, {}).job});
    db->commit();
  }
  world.start();
  EXPECT_EQ(world.job(dependent).at("end_cause"), "dependency");
  EXPECT_EQ(cluster.runs.size(), 1);
}

TEST(Growth, AChangeThatRepeatsItsWorkIsRefused) {
  BudgetDraft draft{BudgetTree{}};
  const BudgetId top = draft.open("a").id;
  for (int child = 0; child < 1000; ++child) draft.open("a/" + std::to_string(child));
  const auto retire_often = [&] {
    for (int times = 0; times < 1000; ++times) draft.retire(top);
  };
  EXPECT_THROW(retire_often(), InputError);
}

}  // namespace
}  // namespace bursar
