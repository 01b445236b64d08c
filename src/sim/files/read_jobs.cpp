#include "sim/files/read_jobs.hpp"

#include <fmt/format.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>
#include <boost/unordered/unordered_flat_map.hpp>
#include <cstdlib>
#include <memory>

#include "formats/budgets_file.hpp"
#include "formats/csv_reader.hpp"
#include "formats/numbers.hpp"
#include "formats/quantities.hpp"
#include "formats/text.hpp"
#include "sim/files/read_nodes.hpp"
#include "sim/files/time_column.hpp"

namespace bursar {
namespace {

namespace job_column {
enum : std::uint8_t {
  name,
  user,
  budget,
  submit,
  nodes,
  gpus_per_node,
  duration,
  min_runtime,
  grace,
  restart,
  give_up,
  checkpoint,
  priority,
  cluster,
  gpu_type,
  cpus,
  memory,
  recorded_wait,
  time_limit,
  gpu_memory,
  roles,
  reservation
};
}  // namespace job_column

constexpr auto kJobColumns = std::to_array<CsvColumn>({
    {"job", Need::required, "job_id"},
    {"user", Need::required, "person"},
    {"budget", Need::required},
    {"submit", Need::required, "submit_time submitted"},
    {"nodes", Need::required},
    {"gpus_per_node", Need::required},
    {"duration", Need::required},
    {"min_runtime", Need::required, "minimum_runtime"},
    {"grace"},
    {"restart"},
    {"give_up"},
    {"checkpoint"},
    {"priority"},
    {"cluster", Need::optional, "clusters"},
    {"gpu_type"},
    {"cpus", Need::optional, "cpu"},
    {"memory", Need::optional, "mem"},
    {"recorded_wait"},
    {"time_limit"},
    {"gpu_memory"},
    {"roles"},
    {"reservation"},
});

constexpr int kMostGpusOfJob = 100'000'000;
constexpr int kMostNodesOfJob = 1'000'000;
constexpr int kMostRoles = 16;
constexpr int kHighestPriority = 1'000'000'000;

// Rounding up keeps a protection whole, and a funded job funded.
Duration seconds_in(const CsvReader& row, std::size_t column) {
  return std::chrono::ceil<std::chrono::seconds>(row.duration(column));
}

std::optional<Duration> any_seconds_in(const CsvReader& row, std::size_t column) {
  return row.filled(column) ? std::optional{seconds_in(row, column)} : std::nullopt;
}

// macOS writes é as two characters, and most others as one.
const Budget* find_however_composed(const BudgetTree& budgets, const std::string& path) {
  for (const auto normalize : {utf8proc_NFC, utf8proc_NFD}) {
    const std::unique_ptr<utf8proc_uint8_t, decltype(&std::free)> form{
        normalize(reinterpret_cast<const utf8proc_uint8_t*>(path.c_str())), std::free};
    if (const Budget* budget = form ? budgets.find(reinterpret_cast<const char*>(form.get())) : nullptr) return budget;
  }
  return nullptr;
}

// Such as "1x0/4/16G 2x8": so many pods, with so many GPUs, CPUs and memory each.
std::vector<JobRole> parse_roles(std::string_view text, DecimalMark mark) {
  constexpr int kMostPods = 10'000;
  std::vector<JobRole> roles;
  for (const std::string& written : split_list(text, " ;")) {
    const std::vector<std::string> parts = split_list(written, "x/");
    if (parts.size() < 2 || parts.size() > 4 || written.find('x') != parts.front().size()) {
      throw InputError(
          fmt::format("{} is not a role; write PODSxGPUS/CPUS/MEMORY, as in 1x0/4/16G", in_quotes(written)));
    }
    roles.push_back(
        {.count = static_cast<int>(parse_integer(parts[0], 1, kMostPods)),
         .each = {.gpus = static_cast<int>(parse_integer(parts[1], 0, kMostGpusOfJob / kMostPods / kMostRoles)),
                  .millicpus = parts.size() > 2 ? parse_cpus(parts[2], mark) : 0,
                  .memory_mib = parts.size() > 3 ? parse_memory(parts[3], mark) : 0}});
  }
  if (std::ssize(roles) > kMostRoles)
    throw InputError(fmt::format("a job has at most {} roles; list fewer", kMostRoles));
  return roles;
}

ReservationId reservation_in(const CsvReader& row, std::span<const ScenarioReservation> reservations) {
  const std::string_view name = row.name(job_column::reservation);
  const auto found = std::ranges::find(reservations, name, &ScenarioReservation::name);
  if (found != reservations.end()) return found->terms.id;
  row.refuse(job_column::reservation, fmt::format("{} is not in reservations.csv; add it there", in_quotes(name)));
}

void read_size(const CsvReader& row, JobRequest& request) {
  request.nodes = static_cast<int>(row.integer(job_column::nodes, 1, kMostNodesOfJob));
  request.each.gpus = static_cast<int>(
      row.integer(job_column::gpus_per_node, 0, std::min(kMostGpusOnNode, kMostGpusOfJob / request.nodes)));
  if (row.filled(job_column::cpus)) request.each.millicpus = row.cpus(job_column::cpus);
  if (row.filled(job_column::memory)) request.each.memory_mib = row.memory(job_column::memory);
  if (row.filled(job_column::gpu_memory)) request.gpu_memory_mib = row.memory(job_column::gpu_memory);
  if (row.filled(job_column::roles)) request.roles = row.parsed(job_column::roles, parse_roles);
  if (row.filled(job_column::gpu_type)) request.gpu_type = row.name(job_column::gpu_type);
  if (row.filled(job_column::cluster)) request.clusters = split_list(row.name(job_column::cluster), ",;| ");
}

void read_job(const CsvReader& row, ScenarioJob& job) {
  JobRequest& request = job.request;
  job.name = row.name(job_column::name);
  request.person = row.name(job_column::user);
  read_size(row, request);
  job.duration = seconds_in(row, job_column::duration);
  request.min_runtime = seconds_in(row, job_column::min_runtime);
  request.grace = any_seconds_in(row, job_column::grace).value_or(Duration{});
  request.restart = any_seconds_in(row, job_column::restart).value_or(Duration{});
  job.give_up = any_seconds_in(row, job_column::give_up);
  job.checkpoint = any_seconds_in(row, job_column::checkpoint);
  if (job.checkpoint == Duration{}) job.checkpoint.reset();
  job.time_limit = any_seconds_in(row, job_column::time_limit);
  job.recorded_wait = any_seconds_in(row, job_column::recorded_wait);
  if (row.filled(job_column::priority)) {
    request.priority = static_cast<int>(row.integer(job_column::priority, -kHighestPriority, kHighestPriority));
  }
}

// Sorting hashes takes far less memory than a set of names.
void refuse_repeated_names(const std::vector<ScenarioJob>& jobs, std::span<const std::size_t> lines,
                           std::string_view file_name) {
  std::vector<std::pair<std::size_t, std::size_t>> hashed;
  hashed.reserve(jobs.size());
  for (const ScenarioJob& job : jobs) hashed.emplace_back(std::hash<std::string>{}(job.name), hashed.size());
  std::ranges::sort(hashed);
  const auto first = std::ranges::adjacent_find(hashed, [&](const auto& left, const auto& right) {
    return left.first == right.first && jobs[left.second].name == jobs[right.second].name;
  });
  if (first == hashed.end()) return;
  throw InputError(fmt::format("{}:{}: job {} is already on line {}; give each job its own name", file_name,
                               lines[std::next(first)->second], in_quotes(jobs[first->second].name),
                               lines[first->second]));
}

// Growing the list by doubling would copy it, and briefly hold it twice.
std::size_t rows_expected(TextSource& source, const std::filesystem::path& path) {
  const std::string_view sample = source.peek(1);
  std::error_code error;
  const std::uintmax_t bytes = std::filesystem::file_size(path, error);
  constexpr std::size_t kShortestRow = 16;
  const auto lines = static_cast<std::size_t>(std::ranges::count(sample, '\n')) + 1;
  return error ? 0 : bytes / std::max(kShortestRow, sample.size() / lines);
}

}  // namespace

BudgetId budget_in(const CsvReader& row, std::size_t column, const BudgetTree& budgets) {
  const std::string_view path = row.name(column);
  const Budget* budget = budgets.find(path);
  if (budget == nullptr) budget = find_however_composed(budgets, tidy_budget_path(path));
  if (budget != nullptr) return budget->id;
  std::vector<std::string> paths;
  std::ranges::transform(budgets.budgets(), std::back_inserter(paths), &Budget::path);
  const std::string hint = did_you_mean(path, paths);
  row.refuse(column, fmt::format("{} is not in budgets.csv{}", in_quotes(path),
                                 hint.empty() ? "; add it there, with a share of 0 to run it as free" : hint));
}

JobsFile read_jobs(const std::filesystem::path& path, const BudgetTree& budgets,
                   std::span<const ScenarioReservation> reservations) {
  TextSource source = TextSource::open(path);
  const std::size_t expected = rows_expected(source, path);
  CsvReader row{std::move(source), kJobColumns};
  TimeColumn submit{path, kJobColumns, job_column::submit};
  std::vector<ScenarioJob> jobs;
  std::vector<std::size_t> lines;
  boost::unordered_flat_map<std::string, BudgetId> budget_ids;  // As they are written.
  jobs.reserve(expected);
  while (row.next()) {
    ScenarioJob& job = jobs.emplace_back();
    job.request.id = static_cast<JobId>(lines.size());
    lines.push_back(row.line());
    const auto [budget, is_new] = budget_ids.try_emplace(std::string{row.name(job_column::budget)});
    job.request.budget = is_new ? budget->second = budget_in(row, job_column::budget, budgets) : budget->second;
    read_job(row, job);
    if (row.filled(job_column::reservation)) job.request.reservation = reservation_in(row, reservations);
    job.request.submitted = std::chrono::floor<std::chrono::seconds>(as_utc(submit.read(row)));
  }
  submit.refuse_day_numbers();
  refuse_repeated_names(jobs, lines, row.file_name());
  return {.jobs = std::move(jobs), .dated = submit.holds_dates(), .date_order = submit.order()};
}

}  // namespace bursar
