#include "server/utilization/use_listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>
#include <tuple>

#include "formats/json.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"
#include "server/http/paging.hpp"
#include "server/jobs/job_records.hpp"
#include "server/runtime/tasks.hpp"
#include "server/utilization/sampler.hpp"

namespace bursar {
namespace {

enum class UseGrouping : std::uint8_t { job, person, budget };

// All that a worker needs of the control thread's state.
struct UseQuery {
  MeasuredPeriod period;
  UseGrouping by{};
  std::optional<std::int64_t> job;
  Page page;
  std::string source;
  BudgetTree budgets;
  LastSamples samples;
};

UseGrouping requested_grouping(const Request& request) {
  const std::string by = request.query("by").value_or("job");
  if (by == "job") return UseGrouping::job;
  if (by == "person") return UseGrouping::person;
  if (by == "budget") return UseGrouping::budget;
  throw InputError{fmt::format("cannot group by {}: use job, person or budget", in_quotes(by))};
}

std::vector<JobGpuUse> most_idle_first(const std::vector<JobGpuUse>& jobs, UseGrouping by) {
  const auto key_of = [by](const JobGpuUse& each) {
    return std::tuple{by == UseGrouping::job ? each.job : JobId{}, by == UseGrouping::budget ? each.budget : BudgetId{},
                      by == UseGrouping::person ? each.person : ""};
  };
  std::map<std::tuple<JobId, BudgetId, std::string>, JobGpuUse> groups;
  for (const JobGpuUse& each : jobs) {
    const auto [group, first] = groups.try_emplace(key_of(each), each);
    if (!first) group->second.use += each.use;
  }
  std::vector<JobGpuUse> rows;
  for (JobGpuUse& group : groups | std::views::values) rows.push_back(std::move(group));
  std::ranges::sort(rows, {}, [](const JobGpuUse& row) { return std::tuple{-row.use.idle, row.job, row.budget}; });
  return rows;
}

json::object use_json(const GpuUse& use) {
  const std::optional<double> utilization = use.utilization();
  return {{"measured_gpu_seconds", json_seconds(Duration{use.measured})},
          {"idle_gpu_seconds", utilization ? json_seconds(Duration{use.idle}) : json::value{}},
          {"utilization", utilization ? json::value(rounded(*utilization, 4)) : json::value{}}};
}

json::object use_row_json(Database& db, const Clock& clock, const UseQuery& query, const JobGpuUse& row) {
  json::object item = use_json(row.use);
  if (query.by != UseGrouping::budget) item["person"] = row.person;
  if (query.by != UseGrouping::person) item["budget"] = query.budgets.find(row.budget)->path;
  if (query.by == UseGrouping::job) {
    const auto sample = query.samples.find(row.job);
    const std::optional<Time> since = sample == query.samples.end() ? std::nullopt : sample->second.idle_since;
    item["job"] = std::to_underlying(row.job);
    item["name"] = load_job(db, row.job).value_or(Job{}).name;
    item["idle_since"] = since ? json::value(clock.text(*since)) : json::value{};
  }
  return item;
}

json::object use_listing(Database& db, const Clock& clock, const UseQuery& query) {
  std::vector<JobGpuUse> jobs = gpu_use_in(db, query.period);
  std::erase_if(jobs, [&](const JobGpuUse& each) {
    // A budget that is newer than the query's copy of the tree waits for the next one.
    return (query.job && each.job != JobId{*query.job}) || query.budgets.find(each.budget) == nullptr;
  });
  const std::vector<JobGpuUse> rows = most_idle_first(jobs, query.by);
  const auto first =
      static_cast<std::size_t>(std::clamp<std::int64_t>(query.page.integer_after().value_or(0), 0, std::ssize(rows)));
  const std::size_t end = std::min(first + query.page.limit, rows.size());
  json::array items;
  for (std::size_t row = first; row < end; ++row) items.emplace_back(use_row_json(db, clock, query, rows[row]));
  return {{"from", clock.text(query.period.from)},
          {"to", clock.text(query.period.to)},
          {"source", query.source.empty() ? json::value{} : json::value(query.source)},
          {"total", use_json(total_of(jobs))},
          {"items", std::move(items)},
          {"next", end < rows.size() ? json::value(std::to_string(end)) : json::value{}}};
}

}  // namespace

void add_use_listing(Router& router, Tasks& tasks, const Sampler& sampler) {
  const auto answer = [&tasks, &sampler](const JobContext& context, const Request& request, const Reply& reply) {
    UseQuery query{.period = measured_period(context, request),
                   .by = requested_grouping(request),
                   .job = request.integer_query("job"),
                   .page = requested_page(request),
                   .source = std::string{sampler.source(context)},
                   .budgets = context.budgets(),
                   .samples = sampler.samples()};
    tasks.work(reply, [&tasks, reply, query = std::move(query)](Database& db) {
      reply.json(use_listing(db, tasks.clock(), query));
    });
  };
  router.get("/v1/utilization", Allow::readers, tasks.begins(answer));
}

}  // namespace bursar
