#include "engine/slurm/slurm_client.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <iterator>
#include <random>
#include <set>
#include <utility>

#include "engine/slurm/folded_arrays.hpp"
#include "formats/durations.hpp"
#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "os/child.hpp"
#include "os/log.hpp"

namespace bursar {
namespace {

constexpr Duration kWriteTimeout = std::chrono::seconds{30};
constexpr Duration kAccountingTimeout = std::chrono::minutes{2};
constexpr int kMostTriesOfMove = 30;
constexpr std::size_t kMostInBatch = 200;
constexpr std::size_t kMostReadSingly = 4;
constexpr std::size_t kMostInIdList = 10'000;  // One argument holds 128 KiB.
constexpr std::size_t kLongestBatchedWord = 1000;

bool locates_cluster(std::string_view variable) {
  return variable.starts_with("SLURM_CONF") || variable.starts_with("SLURM_SACK_SOCKET=");
}

// No letter of it is also its first, so a value that ends like its beginning cannot move it.
std::string fresh_boundary() {
  std::random_device random;
  return fmt::format("~{:08x}{:04x}", random(), random() & 0xffffU);
}

// scontrol reads many commands from its input at a fifth of the cost of a process each, but it has no quoting there.
bool can_be_batched(const SlurmCommand& command) {
  return command.front() == "scontrol" && std::ranges::all_of(command, [](std::string_view word) {
           return word.size() < kLongestBatchedWord && std::ranges::all_of(
                                                           word,
                                                           [](char letter) {
                                                             return is_letter(letter) || is_digit(letter) ||
                                                                    std::string_view{"_.,:;=+-?[]{}"}.contains(letter);
                                                           });
         });
}

bool is_move(const SlurmCommand& command) {
  return command.front() == "scontrol" &&
         std::ranges::any_of(command, [](std::string_view word) { return word.starts_with("Partition="); });
}

// In 24.11 and later, a slurmctld without slurmdbd fails many moves with this, for no lasting reason.
bool failed_by_chance(const ProgramResult& result) {
  return !result.ok() && result.error.contains("Resource temporarily unavailable");
}

// For --jobs. Given one id, squeue asks for that job alone, and given several it fetches the whole queue.
std::vector<std::string> id_lists(const std::vector<std::string>& ids) {
  if (ids.size() <= kMostReadSingly) return ids;
  std::vector<std::string> lists;
  for (std::span left{ids}; !left.empty(); left = left.subspan(std::min(left.size(), kMostInIdList))) {
    lists.push_back(fmt::to_string(fmt::join(left.first(std::min(left.size(), kMostInIdList)), ",")));
  }
  return lists;
}

std::string complaint_of(const Invocation& invocation, const ProgramResult& result) {
  const std::string& program = invocation.command.front();
  if (result.timed_out)
    return fmt::format("{} had no answer in {}", program, format_rough_duration(invocation.timeout));
  const auto lines = split_list(result.error, "\n");
  return terminal_safe(lines.empty() ? program + ": " + result.complaint() : lines.back());
}

}  // namespace

bool steers_slurm(std::string_view variable) {
  constexpr std::array kPrefixes{"SLURM_", "SBATCH_", "SQUEUE_", "SINFO_", "SCANCEL_", "SCONTROL_"};
  return std::ranges::any_of(kPrefixes, [&](const char* prefix) { return variable.starts_with(prefix); });
}

Time calendar_time() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

SlurmClient::SlurmClient(SlurmSettings settings) : settings_{std::move(settings)}, environment_{own_environment()} {
  for (const char* program : {"squeue", "sinfo", "scontrol"}) {
    if (!find_program(program)) {
      throw InputError(fmt::format("{} is not on PATH; install Slurm's commands (slurm-client on Debian)", program));
    }
  }
  std::erase_if(environment_,
                [](const auto& variable) { return steers_slurm(variable) && !locates_cluster(variable); });
  if (!settings_.conf.empty()) set_variable(environment_, "SLURM_CONF=" + settings_.conf);
  for (const std::string_view variable : environment_) {
    // Slurm's commands would wait a minute for the file to appear.
    const auto path = variable.substr(variable.find('=') + 1);
    if (variable.starts_with("SLURM_CONF=") && !std::filesystem::exists(path)) {
      throw InputError(
          fmt::format("there is no file {}; name the cluster's slurm.conf in SLURM_CONF", in_quotes(path)));
    }
  }
  set_variable(environment_, "SLURM_TIME_FORMAT=%s");
  set_variable(environment_, "SLURM_BITSTR_LEN=0");  // Else a long list of an array's tasks is cut short.
  set_variable(environment_, "LC_ALL=C");
}

Invocation SlurmClient::invocation(std::vector<std::string> command) const {
  return {.command = std::move(command), .environment = environment_, .timeout = patience_, .cancel = cancel_};
}

std::vector<std::string> SlurmClient::cluster_variables() const {
  std::vector<std::string> variables;
  std::ranges::copy_if(environment_, std::back_inserter(variables), locates_cluster);
  return variables;
}

SlurmClient::Answer<std::string> SlurmClient::read(const Invocation& invocation) {
  ProgramResult result = run_program(invocation);
  if (!result.ok()) return std::unexpected(complaint_of(invocation, result));
  return std::move(result.output);
}

template <typename Row>
SlurmClient::Answer<std::vector<Row>> SlurmClient::list(std::vector<std::string> command,
                                                        std::string_view format_variable,
                                                        std::span<const ListedField<Row>> fields) const {
  const std::string boundary = fresh_boundary();
  Invocation listing = invocation(std::move(command));
  // Other users can read a command line, but not an environment. sinfo has no variable for it.
  if (format_variable.empty()) {
    listing.command.push_back("--Format=" + listing_format(fields, boundary));
  } else {
    listing.extra_environment.push_back(fmt::format("{}={}", format_variable, listing_format(fields, boundary)));
  }
  const auto text = read(listing);
  if (!text) return std::unexpected(text.error());
  auto rows = read_listing(*text, fields, boundary);
  if (!rows) return std::unexpected(listing.command.front() + " lacks a field that bursar reads; Slurm 22.05 has all");
  return std::move(*rows);
}

SlurmClient::Answer<std::string> SlurmClient::show(std::vector<std::string> what) const {
  what.insert(what.begin(), {"scontrol", "--all", "--oneliner", "show"});
  return read(invocation(std::move(what)));
}

SlurmClient::Answer<SlurmConfig> SlurmClient::config() const {
  ConfigTexts texts;
  for (const auto& [what, text] : {std::pair{"config", &texts.config}, std::pair{"partition", &texts.partitions},
                                   std::pair{"reservation", &texts.reservations}, std::pair{"node", &texts.nodes},
                                   std::pair{"licenses", &texts.licenses}}) {
    auto shown = show({what});
    if (!shown) return std::unexpected(shown.error());
    *text = std::move(*shown);
  }
  // With topology.yaml, TopologyPlugin says nothing, and each partition may name its own. None is an error.
  std::set<std::string> named;
  for (const Record& partition : records_in(texts.partitions, "PartitionName")) {
    if (settings_.partitions.is_run(partition["PartitionName"])) named.insert(partition["Topology"]);
  }
  if (named.empty()) named.emplace();
  for (const std::string& name : named) {
    texts.topology += (name.empty() ? show({"topology"}) : show({"topology", name})).value_or("");
  }
  return SlurmConfig{texts};
}

SlurmClient::Answer<Accounting> SlurmClient::accounting(const std::string& cluster) const {
  const auto listed = [&](std::vector<std::string> what) {
    what.insert(what.begin(), {"sacctmgr", "--noheader", "--parsable2", "show"});
    Invocation listing = invocation(std::move(what));
    listing.timeout = kAccountingTimeout;
    return read(listing);
  };
  const auto associations =
      listed({"associations", "cluster=" + cluster, "format=" + Accounting::association_format()});
  if (!associations) return std::unexpected(associations.error());
  const auto qos = listed({"qos", "format=" + Accounting::qos_format()});
  if (!qos) return std::unexpected(qos.error());
  Accounting accounting{*associations, *qos};
  if (!accounting.limits_spending()) return accounting;
  const auto spending = show({"assoc_mgr", "flags=assoc,qos"});
  if (!spending) return std::unexpected(spending.error());
  accounting.read_spending(*spending, settings_.partitions);
  return accounting;
}

SlurmClient::Answer<std::vector<NodeRow>> SlurmClient::nodes() const {
  return list({"sinfo", "--noheader", "--all", "--Node", "--noconvert"}, "", node_fields());
}

SlurmClient::Answer<std::vector<JobRow>> SlurmClient::squeue(std::string option) const {
  if (job_fields_.empty()) {
    const auto version = read(invocation({"squeue", "--version"}));  // "slurm-wlm 22.05.8"
    if (!version) return std::unexpected(version.error());
    job_fields_ = job_fields(count_in(split(split(*version, ' ').back(), '.').front()));
  }
  return list<JobRow>({"squeue", "--noheader", "--all", "--states=all", "--noconvert", std::move(option)},
                      "SQUEUE_FORMAT2", job_fields_);
}

// squeue folds every pending task into the line of its array's untouched tasks, and so hides its own hold, marks and
// restarts. With --array it does not, but that is a whole line for each task, and lacks the array's limit. So that only
// finds the tasks that have a record of their own, and those are read by their ids.
SlurmClient::Answer<std::vector<JobRow>> SlurmClient::jobs(std::string option) const {
  auto rows = squeue(std::move(option));
  if (!rows) return rows;
  FoldedArrays arrays{*rows};
  for (const std::string& ids : id_lists(arrays.ids())) {
    const auto tasks = list({"squeue", "--noheader", "--all", "--states=all", "--array", "--jobs=" + ids},
                            "SQUEUE_FORMAT2", task_fields());
    if (!tasks) return std::unexpected(tasks.error());
    arrays.take_out(*tasks);
  }
  for (const std::string& ids : id_lists(arrays.unfold())) {
    auto tasks = squeue("--jobs=" + ids);
    if (!tasks) return tasks;
    std::ranges::move(*tasks, std::back_inserter(*rows));
  }
  return rows;
}

SlurmClient::Answer<SlurmSnapshot> SlurmClient::snapshot(SlurmConfig config) const {
  auto node_rows = nodes();
  if (!node_rows) return std::unexpected(node_rows.error());
  const Time taken = calendar_time();
  auto job_rows = jobs("--sort=i");
  if (!job_rows) return std::unexpected(job_rows.error());
  if (!std::ranges::is_sorted(*job_rows, {}, &JobRow::place)) std::ranges::sort(*job_rows, {}, &JobRow::place);
  return SlurmSnapshot{
      .taken = taken, .config = std::move(config), .nodes = std::move(*node_rows), .jobs = std::move(*job_rows)};
}

// One squeue for each family: given several ids, it fetches the whole queue and picks them out itself.
SlurmClient::Answer<PartialSnapshot> SlurmClient::read_part(std::vector<NodeRow> nodes, JobFamilies families) const {
  PartialSnapshot partial{.taken = calendar_time(), .nodes = std::move(nodes)};
  while (!families.empty()) {
    const std::string family = std::move(families.extract(families.begin()).value());
    if (!partial.families.insert(family).second) continue;
    auto rows = jobs("--jobs=" + family);
    if (!rows && rows.error().contains("Invalid job id")) continue;
    if (!rows) return std::unexpected(rows.error());
    for (JobRow& row : *rows) {
      if (row.array_id == family) {
        partial.jobs.push_back(std::move(row));
      } else {
        families.insert(row.array_id);  // The id is that of a task, which has just been split from its array.
      }
    }
  }
  return partial;
}

SlurmClient::Answer<int> SlurmClient::next_job_id() const {
  const auto text = read(invocation({"scontrol", "show", "config"}));
  if (!text) return std::unexpected(text.error());
  return count_in(SlurmConfig{{.config = *text}}.value("NEXT_JOB_ID"));
}

SlurmClient::Answer<SlurmActivity> SlurmClient::activity() const {
  const auto text = read(invocation({"sdiag"}));
  if (!text) return std::unexpected(text.error());
  return activity_in(*text);
}

std::string SlurmClient::job_details(const std::vector<std::string>& handles) const {
  Invocation details = invocation({"scontrol", "--details"});
  for (const auto& handle : handles) details.input += fmt::format("show job {}\n", handle);
  return run_program(details).output;
}

std::string SlurmClient::submit_line(const std::string& handle) const {
  return read(invocation(
                  {"sacct", "--noheader", "--parsable2", "--allocations", "--jobs=" + handle, "--format=SubmitLine"}))
      .value_or("");
}

bool SlurmClient::has_steps(const std::string& handle) const {
  const auto steps = read(invocation({"squeue", "--noheader", "--all", "--steps", "--jobs=" + handle, "--format=%i"}));
  return std::ranges::any_of(split_list(steps.value_or("")), [](const auto& step) { return is_digit(step.back()); });
}

bool SlurmClient::may_write() const { return !settings_.shadow && (!settings_.may_write || settings_.may_write()); }

std::string SlurmClient::write(const SlurmCommands& commands) const {
  std::string complaint;
  const auto joins_batch = [&](const SlurmCommand& command) {
    return can_be_batched(command) && (!moves_fail_ || !is_move(command));
  };
  for (auto next = commands.begin(); next != commands.end() && may_write();) {
    Invocation change = invocation({"scontrol"});
    change.timeout = kWriteTimeout;
    for (std::size_t count = 0; next != commands.end() && joins_batch(*next) && count < kMostInBatch; ++count) {
      change.input += fmt::format("{}\n", fmt::join(std::span{*next++}.subspan(1), " "));
    }
    if (change.input.empty()) change.command = *next++;
    log_debug("slurm: {} {}", fmt::to_string(fmt::join(change.command, " ")), change.input);
    ProgramResult result = run_program(change);
    moves_fail_ = moves_fail_ || failed_by_chance(result);
    for (int tries = 1; is_move(change.command) && failed_by_chance(result) && tries < kMostTriesOfMove; ++tries) {
      result = run_program(change);
    }
    if (!result.ok()) complaint = complaint_of(change, result);
    if (result.timed_out) break;
  }
  return complaint;
}

}  // namespace bursar
