#include "engine/local/slurm_environment.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <optional>

#include "engine/local/run/fields.hpp"
#include "formats/sbatch_script.hpp"
#include "os/fd.hpp"
#include "os/run_program.hpp"

namespace bursar {
namespace {

// Bash reads it after a login's profile, which sets PATH anew. The function is for a script that does so itself.
constexpr std::string_view kBashStartup = R"(PATH=$BURSAR_SLURM_COMMANDS:${PATH#"$BURSAR_SLURM_COMMANDS":}
command_not_found_handle() {
  [ -L "$BURSAR_SLURM_COMMANDS/$1" ] && exec "$BURSAR_SLURM_COMMANDS/$@"
  echo "$0: $1: command not found" >&2
  return 127
}
[ -z "${BURSAR_BASH_ENV-}" ] || . "$BURSAR_BASH_ENV"
)";
constexpr std::string_view kBashStartupFile = "bash-env";

class Variables {
 public:
  explicit Variables(std::vector<std::string>& environment) : environment_{environment} {}

  [[nodiscard]] std::optional<std::string> text(std::string_view name) const {
    for (const std::string_view variable : environment_) {
      if (variable.substr(0, variable.find('=')) == name) return std::string{variable.substr(name.size() + 1)};
    }
    return std::nullopt;
  }
  [[nodiscard]] std::optional<int> count(std::string_view name) const {
    constexpr std::int64_t kMost = 1'000'000;
    const std::int64_t number = Fields::leading_number(text(name).value_or(""));
    return number > 0 && number <= kMost ? std::optional{static_cast<int>(number)} : std::nullopt;
  }

  void set(std::string_view name, const auto& value) {
    set_variable(environment_, fmt::format("{}={}", name, fmt::to_string(value)));
  }
  void set_unless_given(std::string_view name, const auto& value) {
    if (!text(name)) set(name, value);
  }

 private:
  std::vector<std::string>& environment_;
};

// The client has set those that repeat what the script asked for, as sbatch does.
void describe_allocation(Variables& variables, const RunPlan& plan, const LaunchOrder& order,
                         const std::vector<int>& first_devices) {
  const int nodes = static_cast<int>(plan.nodes.size());
  const std::optional<int> asked = variables.count("SLURM_NTASKS");
  const std::optional<int> per_node = variables.count("SLURM_NTASKS_PER_NODE");
  const std::vector<int> tasks = asked ? tasks_on_nodes(*asked, nodes) : std::vector<int>(nodes, per_node.value_or(1));
  const int cpus = std::max((order.each.millicpus + 999) / 1000, 1);
  if (asked || per_node) {
    for (const char* name : {"SLURM_NTASKS", "SLURM_NPROCS"}) {
      variables.set(name, asked ? *asked : std::int64_t{*per_node} * nodes);
    }
  }
  variables.set("SLURM_TASKS_PER_NODE", counts_text(tasks));
  for (const char* name : {"SLURM_JOB_NUM_NODES", "SLURM_NNODES"}) variables.set(name, nodes);
  variables.set("SLURM_CPUS_ON_NODE", cpus);
  variables.set("SLURM_JOB_CPUS_PER_NODE", counts_text(std::vector<int>(nodes, cpus)));
  if (order.each.memory_mib > 0 && !variables.text("SLURM_MEM_PER_CPU") && !variables.text("SLURM_MEM_PER_GPU")) {
    variables.set("SLURM_MEM_PER_NODE", order.each.memory_mib);
  }
  if (order.each.gpus > 0) {
    variables.set("SLURM_GPUS_ON_NODE", order.each.gpus);
    variables.set("SLURM_JOB_GPUS", fmt::join(first_devices, ","));
  }
  variables.set(kNodeGpusVariable, fmt::join(plan.visible_devices, ";"));
}

void describe_job(Variables& variables, const RunPlan& plan) {
  using std::chrono::seconds;
  const auto now = std::chrono::floor<seconds>(std::chrono::system_clock::now().time_since_epoch());
  const Program& program = plan.program;
  for (const char* name : {"SLURM_JOB_ID", "SLURM_JOBID"}) variables.set(name, std::to_underlying(plan.job));
  variables.set("SLURM_JOB_NAME", program.name);
  variables.set("SLURM_JOB_USER", program.person);
  variables.set("SLURM_JOB_UID", program.uid);
  variables.set("SLURM_JOB_GID", program.gid);
  variables.set("SLURM_JOB_START_TIME", now.count());
  // To Slurm, a job with no limit has a year.
  variables.set("SLURM_JOB_END_TIME",
                (now + std::chrono::floor<seconds>(plan.time_left.value_or(std::chrono::days{365}))).count());
  if (plan.run > 1) variables.set("SLURM_RESTART_COUNT", plan.run - 1);
  variables.set("SLURM_CLUSTER_NAME", "local");
  variables.set_unless_given("SLURM_JOB_PARTITION", "local");
  variables.set_unless_given("SLURM_SUBMIT_DIR", program.directory);
  for (const char* name : {"SLURM_NODEID", "SLURM_PROCID", "SLURM_LOCALID", "SLURM_GTIDS", "SLURM_PRIO_PROCESS"}) {
    variables.set(name, 0);
  }
  variables.set("SLURM_TOPOLOGY_ADDR_PATTERN", "node");
}

}  // namespace

void link_slurm_commands(const std::filesystem::path& folder, const std::filesystem::path& client) {
  const std::filesystem::path next = folder / "next";
  for (const std::string_view name : kSlurmCommands) {
    std::filesystem::remove(next);
    std::filesystem::create_symlink(client, next);
    std::filesystem::rename(next, folder / name);  // Running jobs never find it missing.
  }
  const Fd startup = open_file(next, O_WRONLY | O_CREAT | O_EXCL);
  write_all(startup.get(), kBashStartup);
  ::fchmod(startup.get(), 0644);
  std::filesystem::rename(next, folder / kBashStartupFile);
}

void run_as_under_slurm(RunPlan& plan, const LaunchOrder& order, const std::vector<int>& first_devices) {
  Variables variables{plan.program.environment};
  if (!is_sbatch_script(plan.program.script) && !variables.text(kFromSbatchVariable)) return;
  plan.batch = true;
  describe_job(variables, plan);
  describe_allocation(variables, plan, order, first_devices);
  const std::string commands = plan.layout.slurm_commands();
  variables.set(kStepsFileVariable, plan.file(".steps").native());
  variables.set("PATH", commands + ':' + variables.text("PATH").value_or(""));
  variables.set("BURSAR_SLURM_COMMANDS", commands);
  const std::filesystem::path own_startup = variables.text("BASH_ENV").value_or("");
  if (own_startup.filename() != kBashStartupFile) variables.set("BURSAR_BASH_ENV", own_startup.native());
  variables.set("BASH_ENV", (plan.layout.slurm_commands() / kBashStartupFile).native());
}

}  // namespace bursar
