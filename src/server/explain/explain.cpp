#include "server/explain/explain.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "formats/json.hpp"
#include "server/explain/dry_run.hpp"
#include "server/explain/queue_listing.hpp"
#include "server/explain/why.hpp"
#include "server/jobs/job_json.hpp"
#include "server/server.hpp"

namespace bursar {
namespace {

constexpr Duration kForecastTimeout = std::chrono::seconds{3};
constexpr Duration kOldestForecast = std::chrono::minutes{5};
constexpr Duration kForecastCheck = std::chrono::milliseconds{20};

json::object why_json(const Control& control, const Job& job, const Estimates* estimates) {
  Sentences sentences = job.is_waiting() ? why_it_waits(control, job, estimates) : where_it_stands(control, job);
  for (std::string& sentence : why_it_was_stopped(control, job)) sentences.push_back(std::move(sentence));
  control.server().observers().warn(control, job, sentences);
  if (control.server().options().shadow && !job.has_ended()) {
    sentences.emplace_back("This server only watches: that is what bursar would do, and the engine decides.");
  }
  const json::object described = job_json(control, job);
  const auto estimate = estimates != nullptr ? estimates->start_of(job.id(), control.now()) : std::nullopt;
  json::object answer{{"sentences", json_strings(sentences)}};
  for (const char* field : {"id", "state", "waiting", "booking"}) answer[field] = described.at(field);
  answer["estimated_start_at"] = estimate ? json::value(control.clock().text(*estimate)) : json::value(nullptr);
  return answer;
}

struct WhyQuestion {
  JobId job{};
  Reply reply;
  std::shared_ptr<Forecaster> forecaster;
  std::uint64_t version = 0;  // Of the state in which it was asked.
  Time asked;
};

// A waiting job's answer is held a little for a forecast that has seen all that its asker has. Where the queue is too
// long for that, a recent one that knew the job will do.
void answer_why(const Control& control, const WhyQuestion& question) {
  const Job job = control.job(question.job);
  if (!job.is_waiting()) {
    question.reply.json(why_json(control, job, nullptr));
    return;
  }
  const auto estimates = question.forecaster->latest(control, Forecaster::Urgency::awaited);
  const bool fresh = (estimates->version >= question.version && estimates->made >= question.asked) ||
                     question.forecaster->is_current(*estimates, control.now());
  if (!fresh && control.clock().now() - question.asked < kForecastTimeout) {
    control.server().read_after(kForecastCheck, question.reply,
                                [question](const Control& later) { answer_why(later, question); });
    return;
  }
  const bool will_do = estimates->made > std::max(job.request.submitted, control.now() - kOldestForecast);
  question.reply.json(why_json(control, job, fresh || will_do ? estimates.get() : nullptr));
}

}  // namespace

void install_explain(Server& server) {
  const auto forecaster = std::make_shared<Forecaster>();
  server.observers().load.add([forecaster](Control& /*control*/) { forecaster->note_change(); });
  server.observers().committed.add([forecaster](const Control& /*control*/) { forecaster->note_change(); });

  Router& router = server.router();
  router.get("/v1/jobs/{id}/why", Allow::readers, [&server, forecaster](const Request& request, const Reply& reply) {
    const JobId job{request.integer_parameter("id")};
    server.read(reply, [=](const Control& control) {
      answer_why(control, {.job = job,
                           .reply = reply,
                           .forecaster = forecaster,
                           .version = forecaster->version(),
                           .asked = control.now()});
    });
  });
  router.get("/v1/queue", Allow::readers, server.reads([forecaster](const Control& control, const Request& request) {
    return list_queue(control, request, *forecaster);
  }));
  router.post("/v1/estimates", Allow::people, dry_run_handler(server));
}

}  // namespace bursar
