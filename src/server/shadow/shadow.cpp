#include "server/shadow/shadow.hpp"

#include <fmt/format.h>

#include <memory>
#include <optional>
#include <string_view>

#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/http/paging.hpp"
#include "server/runtime/observers.hpp"
#include "server/runtime/sentences.hpp"
#include "server/runtime/tasks.hpp"
#include "server/shadow/records.hpp"

namespace bursar {
namespace {

constexpr Duration kTrialPeriod = std::chrono::seconds{2};
// An engine that does the same this soon was only waiting for its own next pass.
constexpr Duration kEngineLag = std::chrono::minutes{1};
constexpr int kDifferencesInStatus = 5;

std::string difference_sentence(const Context& context, const ShadowDifference& difference) {
  const bool start = difference.kind == DifferenceKind::start;
  const std::string lag = format_rough_duration(difference.settled.value_or(context.now()) - difference.since);
  const std::string instead = difference.settled ? fmt::format("really {} {} longer", start ? "waited" : "ran", lag)
                                                 : fmt::format("has {} {} since", start ? "waited" : "run", lag);
  return fmt::format("bursar would have {} job {} at {}, {}; it {}", start ? "started" : "stopped",
                     to_string(difference.job), clock_text(context, difference.since), difference.detail, instead);
}

void record_difference(Context& context, const Run& run, DifferenceKind kind, std::string detail) {
  add_difference(
      context.db(),
      {.job = run.job, .run = run.number, .kind = kind, .since = context.now(), .detail = std::move(detail)});
}

// The cluster has moved on while the trial ran, so only what still differs is kept.
void record_trial(JobContext& context, const Plan& plan) {
  const auto record_start = [&](const Run& run) {
    const Job* job = context.live_job(run.job);
    if (job == nullptr || !job->is_waiting() || !context.shadow(job->cluster)) return;
    record_difference(context, {.job = run.job, .number = job->runs + 1}, DifferenceKind::start,
                      fmt::format("on {}", fmt::join(run.nodes, ", ")));
  };
  for (const Run& run : plan.starts) record_start(run);
  for (const Booking& booking : plan.bookings) {
    if (booking.cause == BookingCause::clearing) record_start({.job = booking.job, .nodes = booking.nodes});
  }
  for (const Run& run : plan.stops) {
    if (!context.shadow(run.cluster)) continue;
    const RunRecord* real = context.live_run(run.job);
    if (real == nullptr || real->number != run.number || !run.stop || !run.stop->reason.for_job) continue;
    const Job* favoured = context.live_job(*run.stop->reason.for_job);
    if (favoured == nullptr) continue;
    record_difference(context, run, DifferenceKind::stop,
                      fmt::format("for job {} of budget {}", to_string(favoured->id()),
                                  budget_path(context, favoured->request.budget)));
  }
}

void follow_engine(Context& context, const JobEvent& event) {
  if (event.change != JobChange::launched && event.change != JobChange::run_ended && event.change != JobChange::ended) {
    return;
  }
  if (!context.shadow(event.job.cluster)) return;
  settle_differences(context.db(), event.job.id(), context.now(), context.now() - kEngineLag);
}

// One trial at a time: `under_way` has a second owner for as long as one lasts, even if its result is dropped.
void begin_trial(Tasks& tasks, const Scheduler& scheduler, const std::shared_ptr<bool>& under_way) {
  if (under_way.use_count() > 1) return;

  tasks.background([&tasks, under_way, trial = std::make_shared<Scheduler>(scheduler)] {
    tasks.post([under_way, plan = trial->pass()](JobContext& later) { record_trial(later, plan); });
  });
}

Response list_differences(const Context& context, const Request& request) {
  const Page page = requested_page(request);
  const std::vector<ShadowDifference> found = latest_differences(context.db(), page.limit + 1, page.integer_after());
  json::array items;
  for (const ShadowDifference& each : found) {
    if (items.size() == page.limit) return page_response(std::move(items), std::to_string(found[page.limit - 1].id));
    items.push_back(json::object{{"job", std::to_underlying(each.job)},
                                 {"run", each.run},
                                 {"kind", name_of(each.kind)},
                                 {"since", context.clock().text(each.since)},
                                 {"until", each.settled ? json_time(context.clock().to_wall(*each.settled)) : nullptr},
                                 {"text", difference_sentence(context, each)}});
  }
  return page_response(std::move(items), std::nullopt);
}

}  // namespace

void append_differences(std::vector<std::string>& sentences, const Context& context) {
  const Duration window = context.scheduler().settings().window;
  const auto count = [&](DifferenceKind kind) { return count_differences(context.db(), kind, context.now() - window); };
  sentences.push_back(fmt::format("in the last {}, bursar would have started {} sooner and stopped {}",
                                  format_duration(window), counted(count(DifferenceKind::start), "run"),
                                  counted(count(DifferenceKind::stop), "run")));
  for (const ShadowDifference& each : latest_differences(context.db(), kDifferencesInStatus)) {
    sentences.push_back(difference_sentence(context, each));
  }
}

void install_shadow(Router& router, Tasks& tasks, Observers& observers, bool any_shadow) {
  router.get("/v1/differences", Allow::readers, tasks.reads(list_differences));
  if (!any_shadow) return;
  tasks.every(kTrialPeriod, [&tasks, under_way = std::make_shared<bool>()](Context& context) {
    begin_trial(tasks, context.scheduler(), under_way);
  });
  observers.job.add(follow_engine);
  observers.warn.add([](const Context& context, const Job& job, std::vector<std::string>& sentences) {
    for (const ShadowDifference& each : differences_of(context.db(), job.id())) {
      sentences.push_back(difference_sentence(context, each) + ".");
    }
  });
}

}  // namespace bursar
