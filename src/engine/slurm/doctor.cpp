#include "engine/slurm/doctor.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "core/settings.hpp"
#include "engine/slurm/slurm_client.hpp"
#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "os/fd.hpp"

namespace bursar {
namespace {

constexpr Duration kUsualJobAge = std::chrono::minutes{5};

using PartitionFacts = std::map<std::string, std::string>;

// Empty if there is no such partition.
PartitionFacts partition_named(std::string_view partitions, const std::string& name) {
  PartitionFacts facts;
  for (const auto line : split(partitions, '\n')) {
    if (!line.starts_with(fmt::format("PartitionName={} ", name))) continue;
    for (const auto& word : split_list(line, " ")) {
      const auto equals = word.find('=');
      facts.emplace(word.substr(0, equals), word.substr(equals + 1));
    }
  }
  return facts;
}

class Examination {
 public:
  Examination(const ClusterFacts& facts, const SlurmSettings& settings)
      : facts_{facts},
        config_{facts.config},
        queue_name_{settings.partition},
        run_name_{settings.run_partition},
        queue_{partition_named(facts.partitions, queue_name_)},
        run_{partition_named(facts.partitions, run_name_)} {}

  std::vector<Finding> findings() && {
    const std::string version = config_.value("SLURM_VERSION");
    judge("version", version.starts_with("22.05") || version.starts_with("24.11"), Verdict::advice, "Slurm " + version,
          "bursar is tested on 22.05 and 24.11; try it with --shadow first");
    check_partitions();
    check_gate();
    check_stopping();
    check_gpus();
    check_gpu_shares();
    check_settings();
    check_comforts();
    return std::move(findings_);
  }

 private:
  void judge(std::string check, bool sound, Verdict otherwise, std::string found, std::string fix) {
    findings_.push_back({.check = std::move(check),
                         .verdict = sound ? Verdict::ok : otherwise,
                         .found = std::move(found),
                         .fix = sound ? "" : std::move(fix)});
  }

  void judge_setting(const std::string& name, bool sound, Verdict otherwise, std::string fix) {
    judge(name, sound, otherwise, fmt::format("{}={}", name, config_.value(name)), std::move(fix));
  }

  void check_partition(const std::string& check, const std::string& name, PartitionFacts partition,
                       std::string_view state) {
    if (partition.empty()) {
      judge(check, false, Verdict::problem, "there is no partition " + name,
            fmt::format("add `PartitionName={} Nodes=... State={}` to slurm.conf", name, state));
      return;
    }
    judge(check, partition["State"] == state, Verdict::problem, fmt::format("{} is {}", name, partition["State"]),
          fmt::format("give PartitionName={} State={} in slurm.conf", name, state));
  }

  void check_partitions() {
    check_partition("queue partition", queue_name_, queue_, "DOWN");
    check_partition("run partition", run_name_, run_, "UP");
    if (queue_.empty() || run_.empty()) return;

    std::vector<std::string> different;
    for (const char* name : {"Nodes", "MaxTime", "MinNodes", "MaxNodes", "AllowGroups", "AllowAccounts", "DenyAccounts",
                             "AllowQos", "DenyQos", "RootOnly", "DefMemPerNode", "DefMemPerCPU", "JobDefaults"}) {
      if (queue_[name] != run_[name]) different.emplace_back(name);
    }
    judge("same limits", different.empty(), Verdict::problem,
          different.empty() ? "both partitions have the same nodes and limits"
                            : fmt::format("the partitions differ in {}", fmt::join(different, ", ")),
          fmt::format("give {} the same as {}, or jobs that were accepted cannot start", run_name_, queue_name_));
    if (run_["Default"] == "YES") {
      judge("default partition", false, Verdict::problem, run_name_ + " is the default partition",
            "move Default=YES to " + queue_name_);
    }
    judge("preemption", run_["PreemptMode"] == "OFF", Verdict::problem,
          fmt::format("{} has PreemptMode={}", run_name_, run_["PreemptMode"]),
          "give it PreemptMode=OFF, or Slurm stops runs inside their minimum runtime");
    judge("sharing", run_["OverSubscribe"] == "NO", Verdict::advice,
          fmt::format("{} has OverSubscribe={}", run_name_, run_["OverSubscribe"]),
          "give both partitions OverSubscribe=NO, so that jobs are charged for what they hold");
  }

  void check_gate() {
    const bool loaded = config_.mentions("JobSubmitPlugins", "lua");
    judge_setting("JobSubmitPlugins", loaded, Verdict::problem,
                  "add JobSubmitPlugins=lua to slurm.conf, with bursar's job_submit.lua beside it");
    if (!loaded || run_.empty()) return;
    judge("job_submit.lua", facts_.gate_closed, Verdict::problem,
          fmt::format("it {} a trial submission to {}", facts_.gate_closed ? "refused" : "let through", run_name_),
          "install bursar's job_submit.lua beside slurm.conf, with these partitions' names at its top");
    if (!facts_.gate_closed || facts_.plugin_is_current) return;
    judge("plugin's version", false, Verdict::problem, "job_submit.lua is from an earlier bursar",
          "install this one's, or a script's --signal is not sent before a preemption");
  }

  void check_stopping() {
    const auto prologs = config_.controller_prologs();
    judge("PrologSlurmctld", facts_.prolog_is_ours, Verdict::problem,
          fmt::format("PrologSlurmctld={}", fmt::join(prologs, ",")),
          prologs.empty()
              ? "put bursar-prolog beside slurm.conf, executable, and name it in PrologSlurmctld"
              : "it must be bursar-prolog, executable, or call that; if it does, check on slurmctld's host");
    judge("srun", facts_.has_srun, Verdict::problem, facts_.has_srun ? "it is on PATH" : "it is not on PATH",
          "install it here, or a stop signal reaches processes that a job needs in order to save");
    judge_setting("OverTimeLimit", config_.value("OverTimeLimit").starts_with("0 "), Verdict::advice,
                  "set it to 0, or a job at its time limit gets Slurm's signals instead of its own signal and grace");
  }

  void check_gpus() {
    std::set<std::string> ours;
    std::size_t gpus = 0;
    for (const NodeRow& node : facts_.nodes) {
      if (node.partition != queue_name_ || node.gpus.count == 0) continue;
      ours.insert(node.name);
      gpus += static_cast<std::size_t>(node.gpus.count);
    }
    if (queue_.empty()) return;
    judge("GPUs", gpus > 0, Verdict::problem,
          fmt::format("{} on {}", counted(gpus, "GPU"), counted(ours.size(), "node")),
          "declare them with GresTypes=gpu, Gres=gpu:N and gres.conf");

    std::set<std::string> others;
    for (const NodeRow& node : facts_.nodes) {
      const bool other = node.partition != queue_name_ && node.partition != run_name_;
      if (other && node.partition_up && ours.contains(node.name)) others.insert(node.partition);
    }
    judge("other partitions", others.empty(), Verdict::advice,
          others.empty() ? "none shares these GPUs" : fmt::format("these GPUs are also in {}", fmt::join(others, ", ")),
          "jobs there take GPUs with no budget; take these nodes out, or limit who may use it");
  }

  void check_gpu_shares() {
    std::vector<std::string> nodes;
    for (const NodeRow& node : facts_.nodes) {
      if (node.partition == queue_name_ && node.offers_gpu_shares) nodes.push_back(node.name);
    }
    if (nodes.empty()) return;
    judge("shared GPUs", false, Verdict::problem,
          fmt::format("shard or mps is offered on {}, such as {}", counted(nodes.size(), "node"), nodes.front()),
          "bursar does not count the GPUs that these use; remove them from Gres, or the nodes from both partitions");
  }

  void check_settings() {
    judge_setting("SelectType", config_.mentions("SelectType", "cons_tres"), Verdict::problem,
                  "set SelectType=select/cons_tres, which hands out GPUs one by one");
    judge_setting("JobRequeue", config_.value("JobRequeue") == "1", Verdict::problem,
                  "set JobRequeue=1, or a preempted job is cancelled instead of resumed");
    judge_setting("JobFileAppend", config_.value("JobFileAppend") == "1", Verdict::problem,
                  "set JobFileAppend=1, or a resumed job erases its output");
  }

  void check_comforts() {
    const bool eager = config_.mentions("SchedulerParameters", "batch_sched_delay=0") &&
                       !config_.mentions("SchedulerParameters", "defer");
    judge_setting("SchedulerParameters", eager, Verdict::advice,
                  "add batch_sched_delay=0,sched_min_interval=0 and remove defer, or each start takes seconds longer");
    const Duration free_grace = Settings{}.max_free_grace;
    judge_setting("KillWait", config_.seconds("KillWait") <= free_grace, Verdict::advice,
                  fmt::format("set it to at most {}, or a process that outlives its job's grace delays the next job",
                              whole_seconds(free_grace)));
    const Duration age = config_.seconds("MinJobAge");
    judge_setting("MinJobAge", age == Duration::zero() || age >= kUsualJobAge, Verdict::advice,
                  "raise it to 300: a job that ends while bursar is down for longer loses its exit code");
    judge_setting("ProctrackType", config_.mentions("ProctrackType", "cgroup"), Verdict::advice,
                  "use proctrack/cgroup, with ConstrainDevices=yes, or processes can outlive a job and keep its GPUs");
    if (!config_.mentions("SelectTypeParameters", "memory")) return;
    const auto is_set = [](const std::string& size) { return !size.empty() && size != "UNLIMITED"; };
    const bool has_default = is_set(config_.value("DefMemPerCPU")) || is_set(config_.value("DefMemPerNode")) ||
                             is_set(queue_["DefMemPerCPU"]) || is_set(queue_["DefMemPerNode"]) ||
                             (queue_["JobDefaults"] + config_.value("JobDefaults")).contains("DefMemPerGPU");
    judge("default memory", has_default, Verdict::advice, has_default ? "there is one" : "there is none",
          "set DefMemPerCPU or DefMemPerGPU, or a job without --mem takes a whole node and is charged for it");
  }

  const ClusterFacts& facts_;
  const SlurmConfig& config_;
  std::string queue_name_;
  std::string run_name_;
  PartitionFacts queue_;
  PartitionFacts run_;
  std::vector<Finding> findings_;
};

// On a machine that does not have the file, only its name can be judged.
bool is_our_prolog(const std::string& path) {
  constexpr std::string_view kName = "bursar-prolog";
  const Fd file{::open(path.c_str(), O_RDONLY | O_CLOEXEC)};
  if (!file) return path.ends_with(kName);
  return ::access(path.c_str(), X_OK) == 0 && (path.ends_with(kName) || read_all(file.get()).contains(kName));
}

std::vector<Finding> unreachable_controller(const std::string& complaint) {
  return {{.check = "slurmctld",
           .verdict = Verdict::problem,
           .found = complaint,
           .fix = "start slurmctld, or name the cluster's slurm.conf in SLURM_CONF"}};
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array<std::string_view, 3> kNames{"ok", "advice", "problem"};
  return kNames.at(std::to_underlying(verdict));
}

std::vector<Finding> examine(const ClusterFacts& facts, const SlurmSettings& settings) {
  return Examination{facts, settings}.findings();
}

std::vector<Finding> examine_cluster(const SlurmSettings& settings) {
  const SlurmClient client{settings};
  auto config = client.config();
  if (!config) return unreachable_controller(config.error());
  auto nodes = client.nodes();
  if (!nodes) return unreachable_controller(nodes.error());
  auto partitions = client.partitions();
  if (!partitions) return unreachable_controller(partitions.error());

  // --test-only goes through the plugin, and makes no job.
  const ProgramResult trial =
      run_program(client.invocation({"sbatch", "--test-only", "--partition=" + settings.run_partition, "--wrap=true"}));
  const bool prolog_is_ours = std::ranges::any_of(config->controller_prologs(), is_our_prolog);
  return examine({.config = std::move(*config),
                  .nodes = std::move(*nodes),
                  .partitions = std::move(*partitions),
                  .gate_closed = !trial.ok() && trial.error.contains("bursar:"),
                  .plugin_is_current = trial.error.contains("(plugin version 2)"),
                  .prolog_is_ours = prolog_is_ours,
                  .has_srun = find_program("srun").has_value()},
                 settings);
}

}  // namespace bursar
