// bursar-stop: signals a Slurm job's processes on one node. It runs as a step of that job, as the job's owner.

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <map>
#include <span>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "engine/slurm/stop/protocol.hpp"
#include "engine/stopping/stop_sequence.hpp"
#include "os/processes.hpp"

namespace bursar {
namespace {

using namespace std::chrono_literals;

constexpr Duration kPollPeriod = 100ms;
constexpr Duration kLongestWaitToPause = 2s;

std::string own_variable(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): there is one thread.
  return value == nullptr ? "" : value;
}

std::string proc_file(pid_t pid, const char* name) {
  return read_kernel_file("/proc/" + std::to_string(pid) + '/' + name);
}

void answer(std::string_view word, std::string value = "") {
  std::ranges::replace(value, '\n', ' ');
  const std::string line = std::string{word} + ' ' + own_variable("SLURMD_NODENAME") + ' ' + value + '\n';
  std::fputs(line.c_str(), stdout);
  std::fflush(stdout);
}

// A process's variables, as it was started.
class Environment {
 public:
  explicit Environment(pid_t pid) : text_{'\0' + proc_file(pid, "environ")} {}

  [[nodiscard]] bool has(std::string_view beginning) const { return text_.contains('\0' + std::string{beginning}); }

  [[nodiscard]] bool names_this_job_and_node() const {
    const bool same_cluster = !has("SLURM_CLUSTER_NAME=") || agrees_on("SLURM_CLUSTER_NAME");
    return same_cluster && agrees_on("SLURM_JOB_ID") && agrees_on("SLURMD_NODENAME");
  }

 private:
  [[nodiscard]] bool agrees_on(const char* name) const { return has(name + ('=' + own_variable(name)) + '\0'); }

  std::string text_;
};

// The name of the step that this slurmstepd runs, if it is one of the job's.
std::string step_run_by(pid_t pid) {
  const std::string title = proc_file(pid, "cmdline");
  const std::string opening = "slurmstepd: [" + own_variable("SLURM_JOB_ID") + '.';
  return title.starts_with(opening) ? title.substr(opening.size(), title.find(']') - opening.size()) : "";
}

bool belongs_to_job(const ProcessEntry& process) {
  struct stat status{};
  if (::stat(("/proc/" + std::to_string(process.pid)).c_str(), &status) != 0 || status.st_uid != ::getuid()) {
    return false;
  }
  const Environment variables{process.pid};
  if (variables.has(kStopStepVariable) || variables.has("SLURM_PTY_PORT=")) return false;  // A person is at that one.
  // A process that sets its title overwrites its variables.
  if (!variables.has("SLURM_JOB_ID=")) return !process.dead && !step_run_by(process.parent).empty();
  return variables.names_this_job_and_node();
}

bool is_another_stop(const ProcessEntry& process) {
  const Environment variables{process.pid};
  return process.pid != ::getpid() && variables.has(kStopStepVariable) && variables.names_this_job_and_node();
}

bool ignores_term(const JobProcess& process) { return ((process.ignored >> (SIGTERM - 1)) & 1U) != 0; }

bool is_task(const JobProcess& root) {
  const std::string step = step_run_by(root.parent);
  return step.empty() ? Environment{root.pid}.has("SLURM_STEP_ID=") : step != "batch";
}

bool kills_on_bad_exit(const JobProcess& srun) {
  for (const std::string& word : srun.arguments) {
    if (word.starts_with("-K") || word.starts_with("--kill-on")) return !word.ends_with('0');
  }
  return Environment{srun.pid}.has("SLURM_KILL_BAD_EXIT=1") || Environment{::getpid()}.has(kKillOnBadExitVariable);
}

// The job's processes on this node, with its tasks below srun, where there is one.
std::vector<ProcessEntry> job_processes() {
  std::vector<ProcessEntry> entries = process_trees(belongs_to_job);
  const ProcessTree tree{entries};
  for (const JobProcess* root : tree.roots()) {
    if (is_task(*root)) continue;
    ProcessTree::Members script = tree.descendants(*root);
    script.insert(script.begin(), root);
    const auto srun = std::ranges::find_if(script, &JobProcess::is_srun);
    if (srun == script.end()) continue;
    for (const JobProcess* task : tree.roots()) {
      if (is_task(*task)) std::ranges::find(entries, task->pid, &ProcessEntry::pid)->parent = (*srun)->pid;
    }
    break;
  }
  return entries;
}

class NodeStop {
 public:
  NodeStop(int signal, SignalTarget target) : signal_{signal}, target_{target} {}

  void survey() const {
    const ProcessTree tree{job_processes()};
    for (const auto& [pid, process] : tree.all()) {
      answer(stop_answer::kProcess, process.label());
      for (const int other : {SIGUSR1, SIGUSR2}) {
        if (process.handles(other) && !tree.is_launcher(process)) answer(stop_answer::kHandles, std::to_string(other));
      }
      if (can_save(tree, process) && runs_srun(tree, process)) answer(stop_answer::kAwaitsSteps);
    }
    if (!process_trees(is_another_stop).empty()) answer(stop_answer::kUnderWay);
    answer(stop_answer::kReadiness, std::to_string(std::to_underlying(readiness(tree))));
  }

  void stop(Readiness readiest, bool steps_awaited, Duration grace) {
    const ProcessTree tree{job_processes()};
    const bool chosen = readiness(tree) >= readiest;
    if (readiest != Readiness::shell_handles) pause_outer_shells(tree, steps_awaited);
    if (!steps_awaited) pause_strict_sruns(tree);
    StopSequence sequence{signal_, readiest == Readiness::shell_handles, grace};
    began_ = std::chrono::steady_clock::now();
    if (chosen) {
      sequence.advance(unpaused_processes(), elapsed());
      tell(*sequence.report());
      follow(sequence, grace);
    }
    answer(stop_answer::kLasted, std::to_string(elapsed().count()));
  }

 private:
  [[nodiscard]] Duration elapsed() const {
    return std::chrono::floor<Duration>(std::chrono::steady_clock::now() - began_);
  }

  static bool runs_srun(const ProcessTree& tree, const JobProcess& process) {
    return std::ranges::any_of(tree.descendants(process), &JobProcess::is_srun);
  }

  [[nodiscard]] bool can_save(const ProcessTree& tree, const JobProcess& process) const {
    if (!process.handles(signal_) && !process.handles(SIGTERM)) return false;
    if (!process.is_shell()) return !tree.is_launcher(process);
    return target_ != SignalTarget::steps || !runs_srun(tree, process);
  }

  [[nodiscard]] Readiness readiness(const ProcessTree& tree) const {
    const auto is_asked = [&](const JobProcess* root) {
      return root->catches(signal_) && !root->is_srun() && !is_task(*root);
    };
    if (target_ == SignalTarget::batch_shell && std::ranges::any_of(tree.roots(), is_asked)) {
      return Readiness::shell_handles;
    }
    Readiness found = Readiness::dies;
    for (const auto& [pid, process] : tree.all()) {
      if (can_save(tree, process)) return Readiness::handles;
      if (ignores_term(process) && !process.is_srun()) found = Readiness::ignores;
    }
    return found;
  }

  // A trap on EXIT must run within the grace, and a shell that ignores TERM would go on when Slurm wakes it.
  static bool may_stay_paused(const JobProcess& process) {
    const bool traps_exit = process.catches(SIGTERM) && !process.handles(SIGTERM);
    return process.is_shell() && !process.is_interactive() && !traps_exit && !ignores_term(process);
  }

  // These stay paused until Slurm ends the run. If the script ended first, Slurm would record the job as failed or
  // complete, and a task that ended first could make srun kill the tasks that are still saving.
  void pause_outer_shells(const ProcessTree& tree, bool steps_awaited) {
    const auto is_saver = [&](const JobProcess* process) { return can_save(tree, *process); };
    for (const auto& [pid, shell] : tree.all()) {
      if (!may_stay_paused(shell) || is_saver(&shell)) continue;
      const JobProcess* parent = tree.find(shell.parent);
      const bool task = parent == nullptr ? is_task(shell) : parent->is_srun();
      const bool outer = task ? !steps_awaited && std::ranges::any_of(tree.descendants(shell), is_saver)
                              : parent == nullptr || runs_srun(tree, shell);
      if (!outer || std::ranges::any_of(tree.ancestors(shell), is_saver)) continue;
      ::kill(pid, SIGSTOP);
      paused_[pid] = shell.label();
    }
    // Slurm sends CONT before TERM. With a TERM already waiting, a shell runs no command between the two.
    const auto deadline = std::chrono::steady_clock::now() + kLongestWaitToPause;
    for (const auto& [pid, label] : paused_) {
      const auto has_stopped = [shell = pid] { return proc_file(shell, "status").contains("\nState:\tT"); };
      while (!has_stopped() && std::chrono::steady_clock::now() < deadline) std::this_thread::sleep_for(1ms);
      if (has_stopped()) ::kill(pid, SIGTERM);
    }
  }

  // One rank may save and exit 143 while another still writes. What they print meanwhile waits in Slurm's buffers.
  void pause_strict_sruns(const ProcessTree& tree) {
    const auto is_paused = [&](const JobProcess* task) { return paused_.contains(task->pid); };
    for (const auto& [pid, srun] : tree.all()) {
      if (!srun.is_srun() || !kills_on_bad_exit(srun) || std::ranges::any_of(tree.children(srun), is_paused)) continue;
      ::kill(pid, SIGSTOP);
      paused_[pid] = srun.label();
    }
  }

  [[nodiscard]] std::vector<ProcessEntry> unpaused_processes() const {
    std::vector<ProcessEntry> entries = job_processes();
    std::erase_if(entries, [&](const ProcessEntry& entry) { return entry.dead || paused_.contains(entry.pid); });
    return entries;
  }

  void tell(const StopReport& report) const {
    answer(stop_answer::kSignal, std::to_string(report.signal));
    for (const auto& label : report.signalled) answer(stop_answer::kSignalled, label);
    for (const auto& label : report.spared) answer(stop_answer::kSpared, label);
    for (const auto& file : report.outputs) answer(stop_answer::kOutput, file);
    for (const auto& [pid, label] : paused_) answer(stop_answer::kSpared, label);
  }

  // Until only srun is left, whose tasks on other nodes are followed there, or until Slurm ends the run.
  void follow(StopSequence& sequence, Duration grace) const {
    sigset_t ending{};
    ::sigemptyset(&ending);
    ::sigaddset(&ending, SIGTERM);
    ::pthread_sigmask(SIG_BLOCK, &ending, nullptr);
    const timespec period{.tv_sec = 0, .tv_nsec = std::chrono::nanoseconds{kPollPeriod}.count()};
    while (::sigtimedwait(&ending, nullptr, &period) != SIGTERM) {
      const std::vector<ProcessEntry> entries = unpaused_processes();
      std::vector<pid_t> left;
      for (const ProcessTree tree{entries}; const auto& [pid, process] : tree.all()) {
        if (!process.is_srun()) left.push_back(pid);
      }
      if (left.empty()) return;
      if (elapsed() >= grace) {
        sequence.before_kill(entries);
        for (const auto& file : sequence.report()->unfinished) answer(stop_answer::kUnfinished, file);
        answer(stop_answer::kKilled);
        for (const pid_t pid : left) ::kill(pid, SIGSTOP);  // Or a shell could outlive its command, and run the next.
        for (const pid_t pid : left) ::kill(pid, SIGKILL);
        return;
      }
      sequence.advance(entries, elapsed());
    }
  }

  int signal_;
  SignalTarget target_;
  std::map<pid_t, std::string> paused_;  // With their labels.
  std::chrono::steady_clock::time_point began_;
};

int run(std::span<char*> words) {
  const std::string_view action = words.size() > 1 ? words[1] : "";
  if (own_variable("SLURM_JOB_ID").empty() || words.size() != (action == "survey" ? 4 : 7)) {
    std::fputs("bursar-stop is run by bursar's server, as a step of a Slurm job\n", stderr);
    return 2;
  }
  const auto number = [&](std::size_t place) { return std::strtol(words[place], nullptr, 10); };
  NodeStop node{static_cast<int>(number(2)), static_cast<SignalTarget>(number(3))};
  if (action == "survey") {
    node.survey();
  } else {
    std::signal(SIGPIPE, SIG_IGN);  // The stop goes on if the server dies.
    node.stop(static_cast<Readiness>(number(4)), number(5) != 0, Duration{number(6)});
  }
  return 0;
}

}  // namespace
}  // namespace bursar

int main(int count, char** words) { return bursar::run({words, static_cast<std::size_t>(count)}); }
