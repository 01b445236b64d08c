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

 private:
  bool among(const ProcessTree::Members& processes, int signal) {
    bool found = false;
    for (const JobProcess* process : processes) found = from(*process, signal) || found;
    return found;
  }

  bool from(const JobProcess& process, int signal) {
    const bool handles = process.handles(signal) && (process.is_shell() || !tree_.is_launcher(process));
    if (!handles) return among(tree_.children(process), signal);
    targets_[process.pid] = signal;
    if (!process.is_shell()) {
      add_other_ranks(process, signal);
    } else if (!among(tree_.children(process), signal)) {
      end_foreground(process);
    }
    return true;
  }

  void add_other_ranks(const JobProcess& trainer, int signal) {
    for (const JobProcess* child : tree_.children(trainer)) {
      const bool other_rank = child->local_rank && child->local_rank != trainer.local_rank;
      if (other_rank && !child->local_rank->ends_with("=0")) from(*child, signal);
    }
  }

  // A shell runs its trap only when its present command has ended.
  void end_foreground(const JobProcess& shell) {
    for (const JobProcess* command : tree_.children(shell)) {
      if (command->in_background() || from(*command, SIGTERM)) continue;
      if (!command->is_srun()) targets_[command->pid] = SIGTERM;
      for (const JobProcess* below : tree_.descendants(*command)) {
        if (!below->is_srun()) targets_[below->pid] = SIGTERM;
      }
    }
  }

  const ProcessTree& tree_;
  std::map<pid_t, int> targets_;
};

// One that reads a command's output must go on reading, and one with a person at it is theirs until the end.
bool may_pause(const JobProcess& process) {
  return process.is_shell() && !process.is_interactive() && !process.reads_pipe;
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
  if (!report_) begin(tree);
  end_paused_shells(tree);

  if (signal_for_all_) {
    send(tree, unawaited(tree, *signal_for_all_));  // Whatever was forked meanwhile.
  } else if (std::exchange(answered_, false) || (awaited_.empty() && next_round_ && now >= *next_round_)) {
    begin_round(tree);
  }
  next_round_ = awaited_.empty() ? std::optional{next_round_.value_or(now + kBetweenRounds)} : std::nullopt;
}

void StopSequence::begin(const ProcessTree& tree) {
  for (const auto& [pid, process] : tree.all()) ::kill(pid, SIGCONT);  // A suspended process would see no signal.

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

  std::vector<int> other_signals;
  for (const int other : {SIGUSR1, SIGUSR2}) {
    if (other != first_signal && !HandlerSearch{tree}.in_tree(other).empty()) other_signals.push_back(other);
  }
  std::map<std::string, int> signalled;
  std::map<std::string, int> spared;
  for (const auto& [pid, process] : tree.all()) ++(targets.contains(pid) ? signalled : spared)[process.label()];
  report_ = {.signal = first_signal,
             .signalled = counted_labels(signalled),
             .spared = handled ? counted_labels(spared) : std::vector<std::string>{},
             .other_signals = std::move(other_signals),
             .handled = handled};
}

void StopSequence::begin_round(const ProcessTree& tree) {
  std::erase_if(awaited_, [](const auto& target) { return target.second != SIGTERM; });
  Targets targets = HandlerSearch{tree}.in_tree(SIGTERM);
  if (targets.empty()) {
    signal_for_all_ = SIGTERM;
    targets = unawaited(tree, SIGTERM);
  }
  std::erase_if(targets, [&](const auto& target) { return awaited_.contains(target.first); });
  send(tree, targets);
}

// All that no signalled process has below it. A shell that waits goes after its command, so that a trap on EXIT runs.
StopSequence::Targets StopSequence::unawaited(const ProcessTree& tree, int signal) const {
  Targets targets;
  for (ProcessTree::Members left = tree.roots(); !left.empty();) {
    const JobProcess& process = *left.back();
    left.pop_back();
    if (awaited_.contains(process.pid)) continue;
    const ProcessTree::Members children = tree.children(process);
    const bool waits = may_pause(process) && !children.empty();
    if (!waits && !process.is_srun() && !paused_.contains(process.pid)) targets[process.pid] = signal;
    left.insert(left.end(), children.begin(), children.end());
  }
  return targets;
}

void StopSequence::send(const ProcessTree& tree, const Targets& targets) {
  for (const auto& [pid, signal] : targets) awaited_[pid] = signal;
  for (const auto& [pid, signal] : targets) {
    for (const JobProcess* above : tree.ancestors(*tree.find(pid))) {
      if (may_pause(*above) && !awaited_.contains(above->pid) && paused_.insert(above->pid).second) {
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

void StopSequence::end_paused_shells(const ProcessTree& tree) {
  const auto is_awaited = [&](const JobProcess* process) { return awaited_.contains(process->pid); };
  const auto is_waited_for = [](const JobProcess* child) { return child->is_srun() || !child->in_background(); };
  Targets done;
  for (const pid_t pid : paused_) {
    const JobProcess& shell = *tree.find(pid);
    if (std::ranges::any_of(tree.descendants(shell), is_awaited)) continue;
    if (std::ranges::any_of(tree.children(shell), is_waited_for)) continue;
    done[pid] = shell.catches(signal_) && !warned_.contains(pid) ? signal_ : signal_for_all_.value_or(SIGTERM);
  }
  send(tree, done);
}

}  // namespace bursar
