#include "server/explain/queue_listing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <memory>
#include <utility>

#include "formats/json.hpp"
#include "formats/text.hpp"
#include "server/explain/why.hpp"
#include "server/http/paging.hpp"
#include "server/job_api/job_json.hpp"
#include "server/runtime/sentences.hpp"
#include "server/runtime/tasks.hpp"

namespace bursar {
namespace {

std::vector<const Job*> queued_in_order(const JobContext& context) {
  std::vector<const Job*> jobs;
  for (const JobId id : context.scheduler().queue()) jobs.push_back(&context.live_jobs().at(id));
  for (const auto& [id, job] : context.live_jobs()) {
    if (job.state == JobState::queued && !job.is_waiting()) jobs.push_back(&job);
  }
  return jobs;
}

std::function<bool(const Job&)> queue_filter(const JobContext& context, const Request& request) {
  const BudgetTree& tree = context.budgets();
  const auto path = request.query("budget");
  const Budget* const budget = path ? tree.find(*path) : nullptr;
  if (path && budget == nullptr) {
    throw InputError(fmt::format("there is no budget {}: `bursar budget list` shows them", in_quotes(*path)));
  }
  return [&tree, budget, person = request.query("person")](const Job& job) {
    return (!person || job.request.person == *person) &&
           (budget == nullptr || tree.is_within(job.request.budget, budget->id));
  };
}

class QueueRows {
 public:
  QueueRows(const JobContext& context, const Estimates& estimates) : context_{context}, estimates_{estimates} {
    for (const std::string& cluster : context.scheduler().clusters()) {
      statuses_.emplace(cluster, context.scheduler().budget_statuses(cluster));
    }
  }

  [[nodiscard]] json::object row(const Job& job, std::size_t position) const {
    json::object row = job_json(context_, job);
    row["position"] = job.is_waiting() ? json::value(position) : json::value(nullptr);
    row["standing"] = json_or_null(standing_of(job));
    row["reason"] = wait_sentence(context_, job);
    const auto estimate = job.is_waiting() ? estimates_.start_of(job.id(), context_.now()) : std::nullopt;
    row["estimated_start_at"] = estimate ? json::value(context_.clock().text(*estimate)) : json::value(nullptr);
    const auto admission = context_.scheduler().check(job.request);
    row["debug_lane"] = admission && admission->debug_lane;
    return row;
  }

 private:
  // The lowest, among the clusters that it may run on.
  [[nodiscard]] std::optional<double> standing_of(const Job& job) const {
    std::optional<double> lowest;
    const std::vector<std::string>& named = job.request.clusters;
    for (const auto& [cluster, statuses] : statuses_) {
      if (!named.empty() && std::ranges::count(named, cluster) == 0) continue;
      const auto standing = standing_in(statuses, job.request.budget);
      if (standing && (!lowest || *standing < *lowest)) lowest = standing;
    }
    return lowest;
  }

  const JobContext& context_;
  const Estimates& estimates_;
  std::map<std::string, std::vector<BudgetStatus>> statuses_;
};

// One page, whose rows are written a few hundred at a turn. A job that has left the queue by its turn is left out.
struct QueuePage {
  Reply reply;
  std::shared_ptr<const Estimates> estimates;
  std::vector<std::pair<JobId, std::size_t>> jobs;  // With their positions.
  std::size_t written = 0;
  std::string body;
};

void write_rows(Tasks& tasks, const JobContext& context, const std::shared_ptr<QueuePage>& page) {
  constexpr std::size_t kRowsPerTurn = 500;
  const QueueRows rows{context, *page->estimates};
  for (const std::size_t end = std::min(page->jobs.size(), page->written + kRowsPerTurn); page->written < end;
       ++page->written) {
    const auto [id, position] = page->jobs[page->written];
    const Job* job = context.live_job(id);
    if (job == nullptr || job->state != JobState::queued) continue;
    if (page->body.back() != '[') page->body += ',';
    append_json(page->body, rows.row(*job, position));
  }
  if (page->written < page->jobs.size()) {
    tasks.read(page->reply, [&tasks, page](const JobContext& later) { write_rows(tasks, later, page); });
    return;
  }
  page->body += "]}\n";
  page->reply.send({.content_type = "application/json", .body = std::move(page->body)});
}

}  // namespace

void list_queue(Tasks& tasks, const JobContext& context, const Request& request, const Reply& reply,
                Forecaster& forecaster) {
  const Page asked = requested_page(request);
  const auto skipped = static_cast<std::size_t>(std::max<std::int64_t>(0, asked.integer_after().value_or(0)));
  const auto wanted = queue_filter(context, request);
  const auto estimates = forecaster.latest(context, Forecaster::Urgency::background);
  const auto page = std::make_shared<QueuePage>(QueuePage{.reply = reply, .estimates = estimates});

  std::size_t position = 0;
  std::size_t total = 0;
  for (const Job* const job : queued_in_order(context)) {
    ++position;
    if (wanted(*job) && ++total > skipped && page->jobs.size() < asked.limit)
      page->jobs.emplace_back(job->id(), position);
  }
  const std::size_t reached = skipped + page->jobs.size();
  json::object head{{"total", total}, {"estimating", !forecaster.is_current(*estimates, context.now())}};
  head["estimated_at"] = estimates->made ? json::value(context.clock().text(*estimates->made)) : json::value(nullptr);
  head["next"] = reached < total ? json::value(std::to_string(reached)) : json::value(nullptr);
  page->body = to_text(head);
  page->body.replace(page->body.size() - 1, 1, R"(,"items":[)");
  write_rows(tasks, context, page);
}

}  // namespace bursar
