#include "server/explain/explain.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "formats/json.hpp"
#include "server/explain/advice.hpp"
#include "server/explain/dry_run.hpp"
#include "server/explain/queue_listing.hpp"
#include "server/explain/why.hpp"
#include "server/job_api/job_json.hpp"
#include "server/runtime/observers.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

constexpr Duration kForecastTimeout = std::chrono::seconds{3};
constexpr Duration kOldestForecast = std::chrono::minutes{5};
constexpr Duration kForecastCheck = std::chrono::milliseconds{20};

json::object why_json(const JobContext& context, const Job& job, Sentences sentences, const Estimates* estimates) {
  for (std::string& sentence : why_it_was_stopped(context, job)) sentences.push_back(std::move(sentence));
  std::ranges::move(context.explanations(job), std::back_inserter(sentences));
  std::ranges::move(context.warnings(job), std::back_inserter(sentences));
  if (context.shadow(job.cluster) && !job.has_ended()) {
    sentences.emplace_back(
        "This server only watches its cluster: that is what bursar would do, and the engine decides.");
  }
  const json::object described = job_json(context, job);
  const auto estimate = estimates != nullptr ? estimates->start_of(job.id(), context.now()) : std::nullopt;
  json::object answer{{"sentences", json_strings(sentences)}};
  for (const char* field : {"id", "state", "waiting", "booking"}) answer[field] = described.at(field);
  answer["estimated_start_at"] = estimate ? json::value(context.clock().text(*estimate)) : json::value(nullptr);
  return answer;
}

// Each takes a copy of the scheduler and a worker, so they go one at a time.
struct AdviceTrial {
  Scheduler scheduler;
  ForecastInputs inputs;
  std::vector<Remedy> remedies;
  json::object answer;
  std::size_t place = 0;  // Of the advice, among the answer's sentences.
};

struct WhyQuestion {
  JobId job{};
  Reply reply;
  std::shared_ptr<Forecaster> forecaster;
  std::shared_ptr<std::weak_ptr<AdviceTrial>> trial_under_way;
  std::uint64_t version = 0;  // Of the state in which it was asked.
  Time asked;
};

void answer_with_advice(Tasks& tasks, const WhyQuestion& question, const std::shared_ptr<AdviceTrial>& trial) {
  *question.trial_under_way = trial;
  tasks.work(question.reply, [trial, job = question.job, reply = question.reply](Database& db) {
    add_past_jobs(trial->inputs, db);
    Sentences advice = advice_sentences(trial->scheduler, trial->inputs, job, trial->remedies);
    if (advice.empty())
      advice.emplace_back("None of the changes that were tried in the forecast would start it sooner.");
    json::array& sentences = trial->answer.at("sentences").as_array();
    const json::array added = json_strings(advice);
    sentences.insert(sentences.begin() + trial->place, added.begin(), added.end());
    reply.json(trial->answer);
  });
}

// A waiting job's answer is held a little for a forecast that has seen all that its asker has. Where the queue is too
// long for that, a recent one that knew the job will do.
void answer_why(Tasks& tasks, const JobContext& context, const WhyQuestion& question) {
  const Job job = context.job(question.job);
  if (!job.is_waiting()) {
    question.reply.json(why_json(context, job, where_it_stands(context, job), nullptr));
    return;
  }
  const auto estimates = question.forecaster->latest(context, Forecaster::Urgency::awaited);
  const bool fresh = (estimates->version >= question.version && estimates->made >= question.asked) ||
                     question.forecaster->is_current(*estimates, context.now());
  const bool may_advise = fresh && question.trial_under_way->expired();
  if (!may_advise && context.clock().now() - question.asked < kForecastTimeout) {
    tasks.read_after(kForecastCheck, question.reply,
                     [&tasks, question](const JobContext& later) { answer_why(tasks, later, question); });
    return;
  }
  const bool will_do = estimates->made > std::max(job.request.submitted, context.now() - kOldestForecast);
  const Estimates* known = fresh || will_do ? estimates.get() : nullptr;
  const WaitExplanation facts = context.scheduler().explain_wait(job.id());
  const Sentences sentences = why_it_waits(context, job, facts, known);
  json::object answer = why_json(context, job, sentences, known);
  auto remedies = may_advise ? remedies_for(context.scheduler(), job.id(), facts) : std::vector<Remedy>{};
  if (remedies.empty() || !words_for(facts.reason.cause).remedy.empty() || facts.reason.cause == WaitCause::clearing) {
    question.reply.json(answer);
    return;
  }
  answer_with_advice(
      tasks, question,
      std::make_shared<AdviceTrial>(AdviceTrial{context.scheduler(), live_forecast_inputs(context), std::move(remedies),
                                                std::move(answer), sentences.size()}));
}

}  // namespace

void install_explain(Router& router, Tasks& tasks, Observers& observers) {
  const auto forecaster = std::make_shared<Forecaster>(tasks);
  observers.load.add([forecaster](JobContext& /*context*/) { forecaster->note_change(); });
  observers.committed.add([forecaster] { forecaster->note_change(); });

  const auto trial = std::make_shared<std::weak_ptr<AdviceTrial>>();
  router.get("/v1/jobs/{id}/why", Allow::readers,
             [&tasks, forecaster, trial](const Request& request, const Reply& reply) {
               const JobId job{request.integer_parameter("id")};
               tasks.read(reply, [=, &tasks](const JobContext& context) {
                 answer_why(tasks, context,
                            {.job = job,
                             .reply = reply,
                             .forecaster = forecaster,
                             .trial_under_way = trial,
                             .version = forecaster->version(),
                             .asked = context.now()});
               });
             });
  router.get("/v1/queue", Allow::readers,
             tasks.begins([&tasks, forecaster](const JobContext& context, const Request& request, const Reply& reply) {
               list_queue(tasks, context, request, reply, *forecaster);
             }));
  router.post("/v1/estimates", Allow::people, dry_run_handler(tasks, observers));
}

}  // namespace bursar
