#include "engine/local/run_table.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <ranges>

#include "engine/local/launcher.hpp"
#include "os/log.hpp"
#include "os/processes.hpp"
#include "os/user.hpp"

namespace bursar {
namespace {

constexpr Duration kLocalRetry = std::chrono::milliseconds{200};

std::string stray_prefix(std::string_view job) { return fmt::format("stray-{}-", job); }

bool has_exited(pid_t child) { return ::waitpid(child, nullptr, WNOHANG) != 0; }

std::vector<int> lowest_free(const std::set<int>& in_use, int of, int wanted) {
  std::vector<int> devices;
  for (int device = 0; device < of && std::ssize(devices) < wanted; ++device) {
    if (!in_use.contains(device)) devices.push_back(device);
  }
  return devices;
}

void mark_in_use(std::map<std::string, std::set<int>>& in_use, const RunPlacement& placement) {
  for (std::size_t rank = 0; rank < placement.nodes.size(); ++rank) {
    in_use[placement.nodes[rank]].insert(placement.devices[rank].begin(), placement.devices[rank].end());
  }
}

// Journals are never synced, so after a power cut a run with none may well have begun. This one file is.
void note_boot(const LocalLayout& layout, const std::string& boot_id) {
  const Fd file = open_file(layout.last_boot(), O_WRONLY | O_CREAT);
  write_all(file.get(), boot_id);
  ::fsync(file.get());
}

}  // namespace

RunTable::RunTable(const LocalSettings& settings, const Machine& machine)
    : settings_{settings},
      machine_{machine},
      context_{.layout = {.state = settings.state_folder},
               .boot_id = machine.boot_id,
               .kill_timeout = settings.kill_timeout} {}

WatchedRun& RunTable::find(JobId job, int run) {
  const std::string name = run_name(job, run);
  return runs_.try_emplace(name, context_, job, run, name).first->second;
}

void RunTable::reconcile(const std::vector<KnownJob>& known) {
  const bool rebooted = read_kernel_file(context_.layout.last_boot()) != machine_.boot_id;
  for (const KnownJob& job : known) {
    if (!job.run) continue;
    WatchedRun& run = find(job.job.id, job.run->run);
    if (!run.never_launched()) continue;
    if (rebooted) {
      run.lost_in_reboot();
    } else if (job.started) {
      run.conclude(RunEnding::node_failed, "this machine has no record of it");
    }
  }
  set_aside_unknown_runs();
  if (rebooted) note_boot(context_.layout, machine_.boot_id);
}

// They are left running, under a name that a new job with the same id cannot take.
void RunTable::set_aside_unknown_runs() {
  const LocalLayout& layout = context_.layout;
  std::vector<std::string> names;
  for (const auto& entry : std::filesystem::directory_iterator{layout.runs()}) {
    if (entry.path().extension() == ".journal") names.push_back(entry.path().stem());
  }
  for (const std::string& name : names) {
    if (runs_.contains(name) || strays_.contains(name)) continue;
    WatchedRun run{context_, JobId{}, 0, name};
    if (!run.holds_gpus()) {
      run.remove_files();
      continue;
    }
    log_warning("run {} is running but the store does not have it: its GPUs count as held by others", name);
    const std::string stray =
        name.starts_with("stray-") ? name : stray_prefix(name.substr(0, name.find('.'))) + run.placement().token;
    std::error_code absent;
    std::filesystem::rename(layout.control(name), layout.control(stray), absent);
    std::filesystem::rename(layout.journal(name), layout.journal(stray));
    strays_.try_emplace(stray, context_, JobId{}, 0, stray);
  }
}

void RunTable::launch(LaunchOrder order) { waiting_.push_back(std::move(order)); }

void RunTable::stop(const StopOrder& order) { find(order.job.id, order.run).stop(order); }

void RunTable::set_time_limit(const TimeLimitOrder& order) {
  for (LaunchOrder& waiting : waiting_) {
    if (waiting.job.id == order.job.id) waiting.time_left = order.time_left;
  }
  const auto found = runs_.find(run_name(order.job.id, order.run));
  if (found != runs_.end()) found->second.set_time_left(order.time_left);
}

void RunTable::forget(JobId job, int run) {
  const auto found = runs_.find(run_name(job, run));
  if (found == runs_.end() || !found->second.over()) return;
  std::erase_if(waiting_, [&](const LaunchOrder& order) { return order.job.id == job && order.run == run; });
  found->second.remove_files();
  runs_.erase(found);
}

void RunTable::wait(int wakeup) {
  std::vector<pollfd> watched;
  std::vector<WatchedRun*> watched_runs;
  bool retry = !waiting_.empty();
  Duration pause = kSignOfLife;
  for (auto* table : {&runs_, &strays_}) {
    for (WatchedRun& run : *table | std::views::values) {
      retry = retry || run.orphaned();
      if (run.connection() < 0) continue;
      watched.push_back({run.connection(), POLLIN, 0});
      watched_runs.push_back(&run);
      pause = std::min(pause, run.next_check() - time_since_boot());
    }
  }
  retry = retry || supervisors_.size() > watched.size();  // One has closed its socket, and is yet to be reaped.
  watched.push_back({wakeup, POLLIN, 0});
  ::poll(watched.data(), watched.size(),
         static_cast<int>((retry ? kLocalRetry : std::max(pause, kLocalRetry)).count()));
  for (std::size_t index = 0; index < watched_runs.size(); ++index) {
    if (watched[index].revents != 0) watched_runs[index]->hear();
  }
}

std::vector<EngineEvent> RunTable::settle() {
  if (time_since_boot() >= next_chores_) do_chores();
  drop_ended_strays();
  launch_waiting();

  std::vector<EngineEvent> events;
  if (std::exchange(nodes_changed_, false)) report_nodes(events);
  for (auto& [name, run] : runs_) {
    run.report(events);
    if (run.frozen()) trouble_ = fmt::format("the supervisor of run {} does not respond; is it frozen?", name);
  }
  if (std::exchange(reported_trouble_, trouble_) != trouble_) {
    events.emplace_back(EngineCondition{.trouble = trouble_, .notes = machine_.notes});
  }
  return events;
}

void RunTable::do_chores() {
  next_chores_ = time_since_boot() + kLocalRetry / 2;
  std::erase_if(supervisors_, has_exited);
  for (auto* table : {&runs_, &strays_}) {
    for (WatchedRun& run : *table | std::views::values) {
      run.check_supervisor();
      if (run.orphaned()) run.clear_orphans();
    }
  }
}

RunTable::DevicesInUse RunTable::devices_in_use() const {
  DevicesInUse in_use;
  for (const auto* table : {&runs_, &strays_}) {
    for (const WatchedRun& run : *table | std::views::values) {
      if (run.holds_gpus()) mark_in_use(in_use, run.placement());
    }
  }
  return in_use;
}

void RunTable::launch_waiting() {
  trouble_.clear();
  if (waiting_.empty()) return;
  DevicesInUse in_use = devices_in_use();
  std::erase_if(waiting_, [&](const LaunchOrder& order) {
    try {
      WatchedRun& run = find(order.job.id, order.run);
      if (run.never_launched()) try_launch(order, run, in_use);
      return !run.never_launched();
    } catch (const std::system_error& failure) {
      trouble_ = fmt::format("job {} cannot start yet: {}", std::to_underlying(order.job.id), failure.what());
      return false;
    }
  });
}

void RunTable::try_launch(const LaunchOrder& order, WatchedRun& run, DevicesInUse& in_use) {
  if (!order.program || (::geteuid() != 0 && order.program->uid != ::geteuid())) {
    run.conclude(RunEnding::start_failed, "this server is not root, so it runs only its own user's jobs");
    return;
  }
  const std::string prefix = stray_prefix(std::to_string(std::to_underlying(order.job.id)));
  if (const auto stray = strays_.lower_bound(prefix); stray != strays_.end() && stray->first.starts_with(prefix)) {
    run.conclude(RunEnding::start_failed, "a run of it that the store has forgotten is still going");
    return;
  }
  if (const auto owner = user_with_uid(order.program->uid); owner && is_locked_or_expired(*owner)) {
    run.conclude(RunEnding::start_failed, "its owner's account is locked or has expired");
    return;
  }
  std::vector<std::vector<int>> devices;
  for (const std::string& name : order.nodes) {
    const auto node = std::ranges::find(machine_.nodes, name, &NodeSpec::name);
    if (node == machine_.nodes.end() || node->resources.gpus < order.each.gpus) {
      run.conclude(RunEnding::start_failed, fmt::format("node {} is gone, or has fewer GPUs than it had", name));
      return;
    }
    devices.push_back(lowest_free(in_use[name], node->resources.gpus, order.each.gpus));
    if (std::ssize(devices.back()) < order.each.gpus) return;  // No GPU is given twice, whatever the order says.
  }
  LaunchedRun launched = launch_supervisor(order, *order.program, std::move(devices), settings_, machine_);
  supervisors_.push_back(launched.supervisor);
  mark_in_use(in_use, launched.placement);
  run.launched(std::move(launched.placement), std::move(launched.connection));
}

void RunTable::drop_ended_strays() {
  std::erase_if(strays_, [&](const auto& entry) {
    if (!entry.second.over()) return false;
    entry.second.remove_files();
    nodes_changed_ = true;
    return true;
  });
}

void RunTable::report_nodes(std::vector<EngineEvent>& events) const {
  DevicesInUse held;
  for (const WatchedRun& run : strays_ | std::views::values) mark_in_use(held, run.placement());
  for (const NodeSpec& node : machine_.nodes) {
    const auto gpus = static_cast<std::int32_t>(held[node.name].size());
    events.emplace_back(NodeSeen{.node = node, .held_by_others = {.gpus = gpus}});
  }
}

}  // namespace bursar
