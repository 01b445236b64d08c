#include "engine/slurm/submission.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <iterator>
#include <optional>
#include <utility>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "os/user.hpp"

namespace bursar {
namespace {

constexpr Duration kSubmitTimeout = std::chrono::seconds{30};

// The same for every job. The owner's command comes as arguments, and their script after the last line.
constexpr std::string_view kBatchScript = R"(#!/bin/sh
export BURSAR_RUN=$((BURSAR_RUN + ${SLURM_RESTART_COUNT:-0}))
export BURSAR_PROTECTED_UNTIL=$(($(date +%s) + BURSAR_MIN_RUNTIME))
if [ -n "$BURSAR_SCRIPT" ]; then
  sed '1,/^exit$/d' "$0" >"$BURSAR_SCRIPT" && chmod u+x "$BURSAR_SCRIPT" || exit
  set -- "$BURSAR_SCRIPT" "$@"
fi
if [ "$SLURM_JOB_NUM_NODES" -gt 1 ]; then
  MASTER_ADDR=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
  export MASTER_ADDR MASTER_PORT=$((20000 + SLURM_JOB_ID % 10000)) NNODES="$SLURM_JOB_NUM_NODES"
fi
[ -z "$BURSAR_ON_EACH_NODE" ] ||
  set -- srun --kill-on-bad-exit --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    sh -c 'NODE_RANK=$SLURM_NODEID exec "$@"' sh "$@"
exec "$@"
exit
)";

bool calls_srun(const std::string& script) {
  return std::ranges::any_of(split_list(script, "\n"), [](const std::string& line) {
    return !line.starts_with('#') && std::ranges::count(split_list(line, " \t;&|("), "srun") > 0;
  });
}

// So that Slurm does not read it as a pattern.
std::string literal_path(std::string_view path) { return fmt::to_string(fmt::join(split(path, '%'), "%%")); }

std::vector<std::string> size_options(const JobRequest& request) {
  constexpr int kMilliPerCpu = 1000;
  const Resources& each = request.each;
  std::vector<std::string> options{
      fmt::format("--nodes={}", request.nodes), "--ntasks-per-node=1",
      fmt::format("--cpus-per-task={}", std::max(1, (each.millicpus + kMilliPerCpu - 1) / kMilliPerCpu))};
  if (each.gpus > 0) {
    options.push_back(
        fmt::format("--gpus-per-node={}{}{}", request.gpu_type, request.gpu_type.empty() ? "" : ":", each.gpus));
  }
  if (each.memory_mib > 0) options.push_back(fmt::format("--mem={}M", each.memory_mib));
  return options;
}

// The nodes must be able to reach it, so it goes where the job runs or, failing that, in its owner's home.
std::optional<std::string> make_job_folder(const EnqueueOrder& order, const Credentials& owner) {
  const auto user = user_with_uid(owner.uid);
  for (const std::string& parent : {order.program.directory, user ? user->home : ""}) {
    if (!parent.starts_with('/')) continue;
    // The time keeps the jobs of different servers apart.
    std::string folder = fmt::format("{}/.bursar/{}-{}", parent, std::to_underlying(order.request.id),
                                     whole_seconds(order.request.submitted.time_since_epoch()));
    const Invocation make{.command = {"mkdir", "-p", "-m", "700", folder, folder + "/checkpoint"},
                          .environment = std::vector<std::string>{},
                          .as = owner,
                          .timeout = kSubmitTimeout};
    if (run_program(make).ok()) return folder;
  }
  return std::nullopt;
}

bool is_passing_trouble(const ProgramResult& result) {
  constexpr std::array kSigns{"Unable to contact", "timed out",     "temporarily",
                              "Zero Bytes",        "Communication", "standby mode"};
  return result.timed_out || std::ranges::any_of(kSigns, [&](const char* sign) { return result.error.contains(sign); });
}

}  // namespace

Invocation sbatch_invocation(const EnqueueOrder& order, const std::string& partition, const std::string& folder) {
  const JobRequest& request = order.request;
  const Program& program = order.program;
  const bool own_steps = calls_srun(program.script);
  const bool on_each_node = request.nodes > 1 && !own_steps;

  // A signal to srun itself would end its step at once.
  Invocation sbatch{.command = {"sbatch", "--partition=" + partition, "--chdir=" + program.directory,
                                "--job-name=" + (program.name.empty() ? "bursar" : program.name),
                                fmt::format("--comment=bursar:id={},signal={}{}", std::to_underlying(request.id),
                                            on_each_node || own_steps ? "S:" : "", program.signal),
                                "--output=" + literal_path(program.output.empty() ? folder + "/log" : program.output),
                                "--open-mode=append", "--requeue", "--ignore-pbs", "--export=ALL"},
                    .input = std::string{kBatchScript},
                    .environment = program.environment,
                    .timeout = kSubmitTimeout};
  auto& command = sbatch.command;
  std::ranges::move(size_options(request), std::back_inserter(command));
  if (!program.error.empty()) command.push_back("--error=" + literal_path(program.error));
  if (order.time_limit) {
    // The server ends it on time. This is for when the server is down, and in place of the partition's default.
    const auto minutes = std::chrono::ceil<std::chrono::minutes>(*order.time_limit + request.grace);
    command.push_back(fmt::format("--time={}", minutes.count()));
  }
  command.emplace_back("/dev/stdin");
  command.insert(command.end(), program.command.begin(), program.command.end());
  if (!program.script.empty()) sbatch.input += (program.script.starts_with("#!") ? "" : "#!/bin/sh\n") + program.script;

  std::erase_if(*sbatch.environment, steers_slurm);
  sbatch.extra_environment = {fmt::format("BURSAR_JOB_ID={}", std::to_underlying(request.id)),
                              fmt::format("BURSAR_RUN={}", request.past_runs + 1),
                              fmt::format("BURSAR_MIN_RUNTIME={}", whole_seconds(request.min_runtime)),
                              fmt::format("BURSAR_CHECKPOINT_DIR={}/checkpoint", folder),
                              "BURSAR_SCRIPT=" + (program.script.empty() ? "" : folder + "/script"),
                              fmt::format("BURSAR_ON_EACH_NODE={}", on_each_node ? "1" : "")};
  return sbatch;
}

Submitted submit_to_slurm(const EnqueueOrder& order, const std::string& partition, const SlurmClient& client) {
  if (order.program.terminal) return {.refusal = "`bursar shell` does not work on Slurm; use `srun --pty bash`"};
  if (!client.may_write()) return {.unanswered = true};
  const Credentials owner = credentials_of(order.program.uid, order.program.gid);
  const auto folder = make_job_folder(order, owner);
  if (!folder) {
    return {.refusal = fmt::format("{} can write neither in {} nor in their home, so the job has no place for its log",
                                   order.program.person, in_quotes(order.program.directory))};
  }
  Invocation sbatch = sbatch_invocation(order, partition, *folder);
  std::ranges::move(client.cluster_variables(), std::back_inserter(sbatch.extra_environment));
  sbatch.as = owner;
  sbatch.directory = *folder;
  sbatch.cancel = client.invocation({}).cancel;
  const ProgramResult result = run_program(sbatch);
  if (result.ok()) return {};
  if (is_passing_trouble(result)) return {.unanswered = true};
  return {.refusal =
              "Slurm refused it: " + terminal_safe(fmt::to_string(fmt::join(split_list(result.error, "\n"), "; ")))};
}

}  // namespace bursar
