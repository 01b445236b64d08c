#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "formats/durations.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"
#include "server/explain/why.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/sentences.hpp"

namespace bursar {
namespace {

std::string hours_text(Charge charge) { return format_gpu_hours(gpu_seconds(charge)); }

std::string standing_sentence(const JobContext& context, const Job& job, const WaitExplanation& facts) {
  const std::string path = budget_path(context, job.request.budget);
  if (!facts.funded) {
    if (job.request.min_runtime == Duration{}) return "It is free, so every funded job goes before it.";
    return fmt::format("It runs as free, because its budget {} has no share.", path);
  }
  const BudgetStatus& budget = facts.budget;
  return fmt::format("Its budget {} stands at {}, with {} GPU-hours used or promised of {} allotted{}.", path,
                     format_standing(budget.standing), hours_text(budget.used + budget.promised),
                     hours_text(budget.allotment), budget.owed_now ? ", and is owed GPUs now" : "");
}

std::string ahead_sentence(const JobContext& context, const WaitExplanation& facts) {
  if (facts.jobs_ahead == 0) return "No job is ahead of it.";
  const std::vector<BudgetStatus> statuses = context.scheduler().budget_statuses(facts.cluster);
  std::vector<std::string> named;
  for (const JobId id : facts.first_ahead) {
    const JobRequest* const other = context.scheduler().request(id);
    if (other == nullptr) continue;
    const auto standing = standing_in(statuses, other->budget);
    named.push_back(fmt::format("job {} ({}, {}{})", std::to_underlying(id), other->person,
                                budget_path(context, other->budget),
                                standing ? " at " + format_standing(*standing) : ""));
  }
  const std::size_t more = facts.jobs_ahead - std::min(facts.jobs_ahead, named.size());
  return fmt::format("{} {} ahead of it: {}{}.", counted(facts.jobs_ahead, "job"), facts.jobs_ahead == 1 ? "is" : "are",
                     fmt::join(named, ", "), more > 0 ? fmt::format(" and {}", counted(more, "other")) : "");
}

std::string obstacle_sentence(const JobContext& context, const WaitExplanation& facts) {
  if (facts.funded && !facts.covered && facts.short_by > 0 && facts.reason.cause != WaitCause::never_covered) {
    return fmt::format("It is not covered until its budget's use in the window has fallen by {} GPU-hours.",
                       hours_text(facts.short_by));
  }
  if (facts.funded && facts.room_unprotected && *facts.room_unprotected > context.now() && !facts.reason.until) {
    return fmt::format("Protection and grace stand in its way until {} at the latest.",
                       coming_time_text(context, *facts.room_unprotected));
  }
  return {};
}

std::string start_sentence(const JobContext& context, const Job& job, const Estimates* estimates) {
  const auto estimate = estimates != nullptr ? estimates->start_of(job.id(), context.now()) : std::nullopt;
  if (const auto booking = context.scheduler().booking(job.id()); booking && !booking->nodes.empty()) {
    const bool sooner = estimate && *estimate + std::chrono::minutes{1} < booking->start_by;
    return fmt::format("Its booking is a promise: it starts by {} unless a node fails{}.",
                       coming_time_text(context, booking->start_by),
                       sooner ? ", and the estimate is " + coming_time_text(context, *estimate) : "");
  }
  if (estimates == nullptr) return "It has no booking, and an estimate is still being worked out.";
  if (!estimate) {
    return fmt::format("It has no booking, and is not estimated to start within {}.",
                       format_rough_duration(ForecastInputs{}.horizon));
  }
  return fmt::format("It has no booking, so no promise, but is estimated to start at {}.",
                     coming_time_text(context, *estimate));
}

// What its owner can do about jobs of the same budget that are ahead.
std::string reordering_advice(const JobContext& context, const Job& job, const WaitExplanation& facts) {
  const auto id = std::to_underlying(job.id());
  for (const JobId ahead : facts.first_ahead) {
    const JobRequest* const other = context.scheduler().request(ahead);
    if (other == nullptr || other->budget != job.request.budget || other->first) continue;
    if (context.scheduler().booking(ahead)) continue;  // No reordering undoes a promise.
    if (other->person != job.request.person) {
      return fmt::format("ask its budget's manager to put it before colleagues' jobs: `bursar update {} --first`", id);
    }
    return fmt::format("raise it above its owner's other jobs: `bursar update {} --priority {}`", id,
                       std::int64_t{other->priority} + 1);
  }
  return {};
}

// For a funded job that could run: the changes that would move it up, the most useful first.
Sentences funded_remedies(const JobContext& context, const Job& job, const WaitExplanation& facts) {
  const Settings& settings = context.scheduler().settings();
  const bool first_in_line = facts.jobs_ahead == 0 && facts.reason.cause == WaitCause::protected_runs;
  const bool may_debug = job.request.gpus() <= settings.debug_gpus && job.runs == 0 && !facts.over_debug_allowance &&
                         settings.debug_min_runtime > Duration{};
  Sentences remedies;
  if (std::string advice = reordering_advice(context, job, facts); !advice.empty())
    remedies.push_back(std::move(advice));
  if (const int idle = context.scheduler().gpu_account(facts.cluster).idle; idle > 0 && job.request.gpus() > idle) {
    remedies.push_back(fmt::format("ask for fewer GPUs: {} idle", idle == 1 ? "1 is" : fmt::format("{} are", idle)));
  }
  if (may_debug && job.request.min_runtime > settings.debug_min_runtime && !first_in_line) {
    remedies.push_back(fmt::format("take the debug lane, with {} of protection: `bursar update {} --debug`",
                                   format_duration(settings.debug_min_runtime), std::to_underlying(job.id())));
  }
  if (!facts.covered) remedies.emplace_back("ask for a shorter minimum runtime, which its budget covers sooner");
  if (!first_in_line && facts.reason.cause != WaitCause::booked && facts.reason.cause != WaitCause::pausing) {
    remedies.emplace_back("ask for more share with `bursar budget request`");
  }
  return remedies;
}

Sentences remedies_for(const JobContext& context, const Job& job, const WaitExplanation& facts) {
  const auto id = std::to_underlying(job.id());
  const WaitCause cause = facts.reason.cause;
  if (cause == WaitCause::next_pass || cause == WaitCause::clearing) return {};
  if (cause == WaitCause::no_nodes)
    return {"ask for fewer nodes or another GPU type; `bursar nodes` shows which are out"};
  if (cause == WaitCause::max_gpus) return {"end another of the budget's jobs, or ask a manager to raise max_gpus"};
  if (facts.funded) return funded_remedies(context, job, facts);
  if (job.request.min_runtime > Duration{}) {
    return {fmt::format("move it to a budget with a share: `bursar update {} --budget PATH`", id)};
  }
  return {fmt::format("fund it, so that it may preempt: `bursar update {} --min-runtime {}`", id,
                      format_duration(context.scheduler().settings().default_min_runtime))};
}

}  // namespace

Sentences why_it_waits(const JobContext& context, const Job& job, const Estimates* estimates) {
  const WaitExplanation facts = context.scheduler().explain_wait(job.id());
  const Sentences remedies = remedies_for(context, job, facts);
  Sentences sentences{
      waiting_opening(context, job),
      obstacle_sentence(context, facts),
      standing_sentence(context, job, facts),
      facts.debug_lane ? "It is in the debug lane, which goes before other jobs whatever their standing." : "",
      facts.over_debug_allowance ? "Its owner has used up their debug allowance, so it queues like any other job." : "",
      ahead_sentence(context, facts),
      start_sentence(context, job, estimates),
      remedies.empty() ? "No change to this job would start it sooner."
                       : fmt::format("To start it sooner, {}.", remedies[0]),
      remedies.size() > 1 ? fmt::format("Or {}.", remedies[1]) : "",
  };
  std::erase(sentences, "");
  return sentences;
}

std::string waiting_opening(const JobContext& context, const Job& job) {
  const std::string reason = wait_sentence(context, job);
  return fmt::format("Job {} is {}{}.", std::to_underlying(job.id()), lowercase(reason.substr(0, 1)), reason.substr(1));
}

std::string coming_time_text(const JobContext& context, Time time) {
  const auto left = std::chrono::ceil<std::chrono::seconds>(std::max(Duration{}, time - context.now()));
  return fmt::format("{} ({})", clock_text(context, time),
                     left.count() > 0 ? "in " + format_rough_duration(left) : "now");
}

std::optional<double> standing_in(const std::vector<BudgetStatus>& statuses, BudgetId budget) {
  const auto found = std::ranges::find(statuses, budget, &BudgetStatus::budget);
  if (found == statuses.end()) return std::nullopt;
  return found->standing;
}

}  // namespace bursar
