// The server's own history, simulated under today's shares and under others.

#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <map>
#include <memory>
#include <utility>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "server/budgets/differences.hpp"
#include "server/budgets/proposals.hpp"
#include "server/budgets/replay.hpp"
#include "server/budgets/routes.hpp"
#include "server/runtime/tasks.hpp"
#include "sim/scores.hpp"
#include "sim/simulate.hpp"

namespace bursar {
namespace {

constexpr Duration kUsualReplay = std::chrono::days{14};
constexpr Duration kLongestReplay = std::chrono::days{92};
constexpr int kMostReplaysAtOnce = 2;

// All that a replay needs of the control thread.
struct WhatIf {
  BudgetTree present;
  BudgetTree proposed;
  std::vector<NodeSpec> nodes;
  Settings settings;
  Time from;
  Time to;
};

WhatIf whatif_asked_for(const Context& context, const Request& request) {
  const json::object body = request.json();
  const JsonFields fields{body};
  fields.allow_only({"budgets", "rebalance", "csv", "csv_base64", "file_name", "replay_seconds"});
  const bool has_file = fields.has("csv") || fields.has("csv_base64");
  if (fields.has("budgets") == has_file) throw InputError("say what to try, with either budgets or csv");
  const Duration period = fields.duration("replay_seconds").value_or(kUsualReplay);
  if (period <= Duration{} || period > kLongestReplay) {
    throw InputError(fmt::format("cannot replay {}; give a period of up to {}", format_duration(period),
                                 format_duration(kLongestReplay)));
  }
  const Scheduler& scheduler = context.scheduler();
  WhatIf whatif{.present = scheduler.budgets(),
                .settings = scheduler.settings(),
                .from = context.clock().now() - period,
                .to = context.clock().now()};
  if (has_file) {
    whatif.proposed = tree_with_file(context, file_in(fields), nullptr);
  } else {
    BudgetDraft draft{whatif.present};
    edit_budgets(context, draft, fields);
    whatif.proposed = draft.tree();
  }
  for (const NodeStatus& node : scheduler.nodes()) whatif.nodes.push_back(node.spec);
  return whatif;
}

// A budget with all that lies below it.
struct Replayed {
  double fraction = 0;
  Charge received = 0;
  std::vector<std::int64_t> waits;  // In seconds, of the jobs that asked to be funded.
};

struct Replay {
  std::map<BudgetId, Replayed> budgets;
  std::size_t refused = 0;
};

void note_fractions(const Scenario& scenario, Replay& replay) {
  std::map<std::string_view, double> gpus;
  double all_gpus = 0;
  for (const NodeSpec& node : scenario.nodes) {
    gpus[node.cluster] += node.resources.gpus;
    all_gpus += node.resources.gpus;
  }
  for (const auto& [cluster, count] : gpus) {
    const std::vector<Portion> portions = scenario.budgets.portions(cluster);
    for (std::size_t place = 0; place < portions.size(); ++place) {
      replay.budgets[scenario.budgets.budgets()[place].id].fraction +=
          static_cast<double>(portions[place].whole) / kWhole * count / std::max(all_gpus, 1.0);
    }
  }
}

Replay replay_of(const Scenario& scenario, const Settings& settings, Time until, const Reply& reply) {
  const Schedule schedule = simulate(scenario, settings, until, [&](Time /*reached*/) {
    if (reply.abandoned()) throw HttpError{HttpStatus::unavailable, "nobody waits for this replay any more"};
  });
  std::vector<Charge> received(scenario.jobs.size());
  std::vector<Time> first_start(scenario.jobs.size(), until);
  for (const ScheduledRun& run : schedule.runs) {
    const auto job = static_cast<std::size_t>(std::to_underlying(run.job));
    received[job] += run.rate * (run.end - run.start).count();
    first_start[job] = std::min(first_start[job], run.start);
  }
  Replay replay{.refused = schedule.refused.size()};
  note_fractions(scenario, replay);
  const BudgetTree& tree = scenario.budgets;
  for (std::size_t place = 0; place < scenario.jobs.size(); ++place) {
    const ScenarioJob& job = scenario.jobs[place];
    const Duration wait = std::min(first_start[place] - job.request.submitted, job.give_up.value_or(kLongestReplay));
    for (const Budget* budget = tree.find(job.request.budget); budget != nullptr; budget = tree.parent_of(budget->id)) {
      Replayed& replayed = replay.budgets[budget->id];
      replayed.received += received[place];
      if (job.request.min_runtime > Duration{}) replayed.waits.push_back(whole_seconds(wait));
    }
  }
  return replay;
}

json::object replayed_json(const Replayed& replayed) {
  const Percentiles waits = percentiles_of(replayed.waits);
  const auto if_any = [&](std::int64_t seconds) { return waits.count == 0 ? json::value{} : json::value(seconds); };
  return {{"fraction", replayed.fraction},
          {"received_gpu_seconds", json_gpu_seconds(replayed.received)},
          {"wait_p50_seconds", if_any(waits.p50)},
          {"wait_p90_seconds", if_any(waits.p90)}};
}

std::vector<std::string> replay_notes(const RecordedScenario& recorded, std::size_t refused) {
  if (recorded.scenario.jobs.empty()) return {"No job asked for GPUs in that period, so there is nothing to replay."};
  std::vector<std::string> notes{
      "Both sides are simulated, on today's nodes and from equal standings, as if people had submitted the same jobs."};
  if (recorded.guessed > 0) {
    notes.push_back(fmt::format("The length of {} was guessed, for being live or never having run.",
                                counted(recorded.guessed, "job")));
  }
  if (refused > 0) {
    notes.push_back(
        fmt::format("{} could not run, for want of a budget or of nodes that fit.", counted(refused, "job")));
  }
  return notes;
}

json::object answer_whatif(const WhatIf& whatif, RecordedScenario& recorded, const Clock& clock, const Reply& reply) {
  const Time until{whatif.to - recorded.from};
  Replay before = replay_of(recorded.scenario, whatif.settings, until, reply);
  recorded.scenario.budgets = whatif.proposed;
  Replay after = replay_of(recorded.scenario, whatif.settings, until, reply);

  json::array budgets;
  for (const Budget& budget : whatif.proposed.budgets()) {
    const Budget* old = whatif.present.find(budget.id);
    if (budget.retired && (old == nullptr || old->retired)) continue;
    const Replayed& was = before.budgets[budget.id];
    const Replayed& would_be = after.budgets[budget.id];
    budgets.push_back(json::object{{"budget", budget.path},
                                   {"before", replayed_json(was)},
                                   {"after", replayed_json(would_be)},
                                   {"gain_gpu_seconds", json_gpu_seconds(would_be.received - was.received)}});
  }
  return {{"from", clock.text(recorded.scenario.jobs.empty() ? whatif.from : recorded.from)},
          {"to", clock.text(whatif.to)},
          {"jobs", recorded.scenario.jobs.size()},
          {"differences", differences_json(edits_between(whatif.present, whatif.proposed.budgets()))},
          {"budgets", std::move(budgets)},
          {"notes", json_strings(replay_notes(recorded, after.refused))}};
}

// Anyone may ask for a replay and each keeps a core busy, so there are few places. One is free when its last copy goes.
std::shared_ptr<void> take_replay_place(const std::shared_ptr<std::atomic<int>>& taken) {
  std::shared_ptr<void> place{nullptr, [taken](void* /*nothing*/) { --*taken; }};
  if (++*taken > kMostReplaysAtOnce) {
    throw HttpError{HttpStatus::too_many_requests, "other replays are running; try again in a moment"};
  }
  return place;
}

void start_whatif(Tasks& tasks, const WhatIf& whatif, const std::shared_ptr<void>& place, const Reply& reply) {
  tasks.work(reply, [&tasks, whatif, place, reply](Database& db) {
    auto recorded =
        std::make_shared<RecordedScenario>(recorded_scenario(db, whatif.nodes, whatif.present, whatif.from, whatif.to));
    // A step of its own, so that the store's snapshot is not held while it runs.
    tasks.background([&tasks, whatif, place, reply, recorded] {
      reply.guard([&] { reply.json(answer_whatif(whatif, *recorded, tasks.clock(), reply)); });
    });
  });
}

}  // namespace

void add_whatif_route(Router& router, Tasks& tasks) {
  router.post("/v1/budgets/whatif", Allow::people,
              tasks.begins([&tasks, taken = std::make_shared<std::atomic<int>>()](
                               const Context& context, const Request& request, const Reply& reply) {
                const WhatIf whatif = whatif_asked_for(context, request);
                start_whatif(tasks, whatif, take_replay_place(taken), reply);
              }));
}

}  // namespace bursar
