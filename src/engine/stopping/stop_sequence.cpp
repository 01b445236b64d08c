#include "engine/stopping/stop_sequence.hpp"

#include <algorithm>
#include <string>
#include <utility>

namespace bursar {
namespace {

constexpr Duration kBetweenRounds = std::chrono::seconds{1};  // For a `tee` to drain, and a launcher to exit.
constexpr std::size_t kMostLabels = 12;

// Chooses the processes that can save on a signal.
class HandlerSearch {
 public:
  explicit HandlerSearch(const ProcessTree& tree) : tree_{tree} {}

  std::map<pid_t, int> in_tree(int signal) && {
    among(tree_.roots(), signal);
    return std::move(targets_);
  }

  // A shell runs its trap only when its present command has ended.
  std::map<pid_t, int> to_end(const JobProcess& command) && {
    end_command(command);
    return std::move(targets_);
  }

 private:
  bool among(const ProcessTree::Members& processes, int signal) {
    bool found = false;
    for (const JobProcess* process : processes) found = from(*process, signal) || found;
    return found;
  }

  bool from(const JobProcess& process, int signal) {
    const bool saves = process.handles(signal) && !process.is_shell() && !tree_.is_launcher(process);
    if (saves) {
      add_other_ranks(process, signal);
    } else if (among(tree_.children(process), signal)) {
      return true;
    } else if (process.is_shell() && process.handles(signal)) {
      for (const JobProcess* command : tree_.children(process)) end_command(*command);
    } else {
      return false;
    }
    targets_[process.pid] = signal;
    return true;
  }

  void add_other_ranks(const JobProcess& trainer, int signal) {
    for (const JobProcess* child : tree_.children(trainer)) {
      const bool other_rank = child->local_rank && child->local_rank != trainer.local_rank;
      if (other_rank && !child->local_rank->ends_with("=0")) from(*child, signal);
    }
  }

  void end_command(const JobProcess& command) {
    if (command.in_background() || from(command, SIGTERM)) return;
    ProcessTree::Members all = tree_.descendants(command);
    all.push_back(&command);
    for (const JobProcess* process : all) {
      if (!process->is_srun()) targets_[process->pid] = SIGTERM;
    }
  }

  const ProcessTree& tree_;
  std::map<pid_t, int> targets_;
};

// A shell with a person at it is theirs until the end, and a launcher may serve or trace what it started.
bool may_pause(const ProcessTree& tree, const JobProcess& process) {
  if (process.is_shell()) return !process.is_interactive();
  return process.only_waits && !tree.is_launcher(process);
}

std::vector<int> other_handled_signals(const ProcessTree& tree, int sent) {
  std::vector<int> signals;
  for (const int other : {SIGUSR1, SIGUSR2}) {
    if (other != sent && !HandlerSearch{tree}.in_tree(other).empty()) signals.push_back(other);
  }
  return signals;
}

std::vector<std::string> files_written_in(const ProcessTree& tree, bool printed) {
  std::set<std::string> files;
  for (const auto& [pid, process] : tree.all()) {
    for (std::string& file : process.files_being_written(printed)) {
      if (files.size() < kMostLabels) files.insert(std::move(file));
    }
  }
  return {files.begin(), files.end()};
}

std::vector<std::string> counted_labels(const std::map<std::string, int>& counts) {
  std::vector<std::string> labels;
  for (const auto& [label, count] : counts) {
    if (labels.size() < kMostLabels) labels.push_back(count == 1 ? label : label + " (" + std::to_string(count) + ')');
  }
  return labels;
}

}  // namespace

void StopSequence::advance(const std::vector<ProcessEntry>& processes, Duration now) {
  const ProcessTree tree{processes};
  std::erase_if(awaited_, [&](const auto& target) { return tree.find(target.first) == nullptr; });
  std::erase_if(paused_, [&](pid_t shell) { return tree.find(shell) == nullptr; });
  if (!report_) {
    half_time_ = now + grace_ / 2;
    begin(tree);
  }
  end_paused(tree);

  if (signal_for_all_) {
    send(tree, unawaited(tree, *signal_for_all_));  // Whatever was forked meanwhile.
  } else if (answered_ || (awaited_.empty() && next_round_ && now >= *next_round_)) {
    begin_round(tree, std::exchange(answered_, false));
  } else if (half_time_ && now >= *half_time_) {
    half_time_.reset();
    reach_the_unwarned(tree);
  }
  next_round_ = awaited_.empty() ? std::optional{next_round_.value_or(now + kBetweenRounds)} : std::nullopt;
}

void StopSequence::begin(const ProcessTree& tree) {
  std::vector<std::string> outputs = files_written_in(tree, true);
  for (const auto& [pid, process] : tree.all()) {
    at_first_.insert(pid);
    if (process.suspended) ::kill(pid, SIGCONT);  // It would see no signal.
  }

  Targets targets;
  for (const JobProcess* root : tree.roots()) {
    // The script may have replaced its shell, with `exec`.
    if (batch_only_ && root->catches(signal_) && !root->is_srun()) targets[root->pid] = signal_;
  }
  if (targets.empty()) targets = HandlerSearch{tree}.in_tree(signal_);
  int first_signal = signal_;
  if (targets.empty()) targets = HandlerSearch{tree}.in_tree(first_signal = SIGTERM);
  const bool handled = !targets.empty();
  if (!handled) {
    signal_for_all_ = first_signal = signal_;
    targets = unawaited(tree, signal_);
  }
  send(tree, targets);

  std::map<std::string, int> signalled;
  std::map<std::string, int> spared;
  for (const auto& [pid, process] : tree.all()) ++(targets.contains(pid) ? signalled : spared)[process.label()];
  report_ = {.signal = first_signal,
             .signalled = counted_labels(signalled),
             .spared = handled ? counted_labels(spared) : std::vector<std::string>{},
             .other_signals = other_handled_signals(tree, first_signal),
             .outputs = std::move(outputs),
             .handled = handled};
}

void StopSequence::before_kill(const std::vector<ProcessEntry>& processes) {
  const ProcessTree tree{processes};
  if (!report_ || tree.all().empty()) return;
  report_->killed = true;
  report_->unfinished = files_written_in(tree, false);
}

// The warning may have gone to a sidecar alone, or to a shell that cannot run its trap while the trainer runs.
void StopSequence::reach_the_unwarned(const ProcessTree& tree) {
  const auto is_awaited = [&](const JobProcess* process) { return awaited_.contains(process->pid); };
  Targets targets = HandlerSearch{tree}.in_tree(SIGTERM);
  std::erase_if(targets, [&](const auto& target) {
    const JobProcess* process = tree.find(target.first);
    return !process->handles(SIGTERM) || std::ranges::any_of(tree.ancestors(*process), is_awaited) ||
           std::ranges::any_of(tree.descendants(*process), is_awaited);
  });
  for (const auto& [pid, signal] : awaited_) {
    if (!tree.find(pid)->is_shell()) continue;
    for (const JobProcess* command : tree.children(*tree.find(pid))) {
      if (batch_only_ && at_first_.contains(command->pid)) targets.merge(HandlerSearch{tree}.to_end(*command));
    }
  }
  std::erase_if(targets, [&](const auto& target) { return awaited_.contains(target.first); });
  send(tree, targets);
}

void StopSequence::begin_round(const ProcessTree& tree, bool answered) {
  std::erase_if(awaited_, [](const auto& target) { return target.second != SIGTERM; });
  Targets targets = answered || batch_only_ ? Targets{} : HandlerSearch{tree}.in_tree(signal_);
  if (targets.empty()) targets = HandlerSearch{tree}.in_tree(SIGTERM);
  if (targets.empty()) {
    signal_for_all_ = SIGTERM;
    targets = unawaited(tree, SIGTERM);
  }
  std::erase_if(targets, [&](const auto& target) { return awaited_.contains(target.first); });
  send(tree, targets);
}

// All that no signalled process has below it. A shell that waits goes after its command, so that a trap on EXIT runs,
// and a container's runtime goes last.
StopSequence::Targets StopSequence::unawaited(const ProcessTree& tree, int signal) const {
  const bool only_runtimes =
      std::ranges::all_of(tree.all(), [](const auto& entry) { return entry.second.is_container_runtime(); });
  Targets targets;
  for (ProcessTree::Members left = tree.roots(); !left.empty();) {
    const JobProcess& process = *left.back();
    left.pop_back();
    if (awaited_.contains(process.pid)) continue;
    const ProcessTree::Members children = tree.children(process);
    const bool waits = process.is_container_runtime() ? !only_runtimes : may_pause(tree, process) && !children.empty();
    if (!waits && !process.is_srun() && !paused_.contains(process.pid)) targets[process.pid] = signal;
    left.insert(left.end(), children.begin(), children.end());
  }
  return targets;
}

void StopSequence::send(const ProcessTree& tree, const Targets& targets) {
  for (const auto& [pid, signal] : targets) awaited_[pid] = signal;
  for (const auto& [pid, signal] : targets) {
    for (const JobProcess* above : tree.ancestors(*tree.find(pid))) {
      if (may_pause(tree, *above) && !awaited_.contains(above->pid) && paused_.insert(above->pid).second) {
        ::kill(above->pid, SIGSTOP);
      }
    }
  }
  for (const auto& [pid, signal] : targets) {
    ::kill(pid, signal);
    if (signal == signal_) warned_.insert(pid);
    if (paused_.erase(pid) > 0) ::kill(pid, SIGCONT);
  }
}

void StopSequence::end_paused(const ProcessTree& tree) {
  const auto is_awaited = [&](const JobProcess* process) { return awaited_.contains(process->pid); };
  const auto is_waited_for = [](const JobProcess* child) { return child->is_srun() || !child->in_background(); };
  Targets done;
  for (const pid_t pid : paused_) {
    const JobProcess& parent = *tree.find(pid);
    if (std::ranges::any_of(tree.descendants(parent), is_awaited)) continue;
    if (std::ranges::any_of(tree.children(parent), is_waited_for)) continue;
    done[pid] = parent.catches(signal_) && !warned_.contains(pid) ? signal_ : signal_for_all_.value_or(SIGTERM);
  }
  send(tree, done);
}

}  // namespace bursar
