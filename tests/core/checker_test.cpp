// A checker that cannot fail proves nothing. For each rule, a scenario passes as it is and is caught with a defect.

#include <gmock/gmock.h>

#include <exception>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "script.hpp"

namespace bursar::testing {
namespace {

using ::testing::HasSubstr;

// What the checker says of the commands, which are separated by semicolons; empty if it has no complaint.
std::string complaint_about(const std::string& commands, const Defect& defect) {
  Script script{defect};
  try {
    script.play_all(commands);
  } catch (const std::exception& error) {
    return error.what();
  }
  return "";
}

void expect_caught(const std::string& commands, const Defect& defect, const std::string& complaint) {
  EXPECT_EQ(complaint_about(commands, {}), "");
  EXPECT_THAT(complaint_about(commands, defect), HasSubstr(complaint));
}

constexpr const char* kRivals =
    "new; nodes 1; budget A; budget B; submit a A gpus=8; until 0:10; submit b B gpus=8; until 1:30";

TEST(Checker, CatchesAPreemptionInsideTheMinimumRuntime) {
  const auto stop_at_once = [](Plan& plan) {
    for (auto run : plan.starts) {
      run.stop = Stop{.reason = {.cause = StopCause::lower_standing}};
      plan.stops.push_back(run);
    }
  };
  expect_caught(kRivals, {.misplan = stop_at_once}, "no run is preempted inside its minimum runtime");
}

TEST(Checker, CatchesAGpuGivenTwice) {
  const auto use_one_node = [](Plan& plan) {
    for (auto& run : plan.starts) run.nodes = {"n1"};
  };
  expect_caught("new; nodes 2; budget A; submit a A gpus=8 count=2; until 0:01", {.misplan = use_one_node},
                "no GPU is given twice");
}

TEST(Checker, CatchesAGangThatStartsInPart) {
  expect_caught("new; nodes 2; budget A; submit a A nodes=2; until 0:01",
                {.misread = [](JobRequest& job) { job.nodes = 1; }}, "a job starts whole");
}

TEST(Checker, CatchesAPreemptionForAJobThatGetsNoRoom) {
  const auto name_another_job = [](Plan& plan) {
    for (auto& run : plan.stops) run.stop->reason.for_job = JobId{99};
  };
  expect_caught(kRivals, {.misplan = name_another_job}, "the room of a preempted run is held");
}

TEST(Checker, CatchesAFundedJobBehindFreeRunsEvenWhileANodeIsKeptForDebugJobs) {
  expect_caught(
      "new debug_nodes_percent=25; nodes 4; budget A; submit f A gpus=8 free count=4; until 0:01;"
      "submit probe A min=5m work=1m; until 0:05; submit long A gpus=8 min=4h; until 0:06",
      {.misread = [](JobRequest& job) { job.min_runtime *= job.min_runtime > std::chrono::hours{1} ? 0 : 1; }},
      "a free job never delays a funded one");
}

TEST(Checker, CatchesPriorityThatReachesAColleague) {
  expect_caught(
      "new; nodes 1; budget A; submit low A gpus=8 person=p grace=1s; until 1:00;"
      "submit high A gpus=8 person=q priority=1; until 1:10",
      {.misread = [](JobRequest& job) { job.person = "everyone"; }}, "priority only orders one person's jobs");
}

TEST(Checker, CatchesTimeChargedToTheWrongBudget) {
  expect_caught("new; nodes 1; budget A; budget B; submit a A work=1h; until 2:00",
                {.misread = [](JobRequest& job) { job.budget = BudgetId{2}; }}, "protected time to come: told 0");
}

TEST(Checker, CatchesAPreemptedJobThatIsDropped) {
  expect_caught(kRivals, {.misread = [](JobRequest& job) { job.resume = false; }}, "a stopped job is requeued");
}

TEST(Checker, CatchesADrainThatNeverEmptiesItsNode) {
  expect_caught("new; nodes 1; budget A; submit a A; until 0:10; drain n1; until 2:00",
                {.misplan = [](Plan& plan) { plan.stops.clear(); }}, "a node empties as protections end");
}

TEST(Checker, CatchesAStopWithoutAReason) {
  const auto give_no_reason = [](Plan& plan) {
    for (auto& run : plan.stops) run.stop.reset();
  };
  expect_caught(kRivals, {.misplan = give_no_reason}, "every stop has a reason");
}

TEST(Checker, CatchesAWaitWithAFalseReason) {
  const auto see_one_node = [](JobRequest& job) {
    job.allowed_nodes = std::make_shared<std::vector<std::string>>(1, "n1");
  };
  expect_caught("new; nodes 2; budget A; drain n1; submit f A free; until 0:01", {.misread = see_one_node},
                "every wait has a true reason, which no_nodes is not");
}

TEST(Checker, CatchesARestartThatLosesRuns) {
  expect_caught("new; nodes 1; budget A; submit a A work=1h; until 2:00; restart",
                {.forget = [](History& history) { history.runs.clear(); }}, "a restart changed the ledger");
}

TEST(Checker, CatchesABookingThatIsNotKept) {
  const auto promise_too_much = [](Plan& plan) {
    for (Booking& booking : plan.bookings) booking.start_by -= std::chrono::minutes{10};
  };
  expect_caught("new; nodes 2; budget A; budget B; submit a A; until 0:10; submit gang B gpus=8 nodes=2; until 2:00",
                {.misplan = promise_too_much}, "a booked job starts by its time");
}

}  // namespace
}  // namespace bursar::testing
