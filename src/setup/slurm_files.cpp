#include "setup/slurm_files.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "formats/numbers.hpp"
#include "formats/text.hpp"
#include "setup/layout.hpp"

namespace bursar::setup {
namespace {

struct DeployedFile {
  std::string_view name;
  std::string_view text;
};

constexpr std::array kDeployedFiles{
#include "deployed_files.inc"
};

constexpr std::string_view kControllerKey = "SlurmctldHost=";
constexpr std::string_view kLeft = " State=FUTURE";

constexpr std::string_view kSlurmConfText = R"({mark} It is yours to edit, below this line.
# Only this machine has a copy: `sudo scontrol reconfigure` sends a change to the others.
ClusterName=main
SlurmctldParameters=enable_configless
SlurmctldPort={slurmctld}
SlurmdPort={slurmd}
SrunPortRange={first_srun}-{last_srun}
AuthType=auth/munge
SlurmUser=slurm
StateSaveLocation=/var/lib/slurm/slurmctld
SlurmdSpoolDir=/var/lib/slurm/slurmd
SlurmctldPidFile=/run/slurmctld.pid
SlurmdPidFile=/run/slurmd.pid
SlurmctldLogFile=/var/log/slurm/slurmctld.log
SlurmdLogFile=/var/log/slurm/slurmd.log
MailProg=/bin/true
MpiDefault=none

# slurmctld reaches each machine directly, and one that was switched off returns by itself.
TreeWidth=65533
ReturnToService=2

# A job can open only its own GPUs, and leaves no process behind. CPUs and memory are counted, and not enforced.
ProctrackType=proctrack/cgroup
TaskPlugin=task/cgroup
GresTypes=gpu
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
DefMemPerCPU=100
SlurmdParameters=config_overrides

Include nodes.conf
Include bursar.conf
)";

std::optional<std::string_view> line_beginning(std::string_view text, std::string_view start) {
  for (const std::string_view line : split(text, '\n')) {
    if (line.starts_with(start)) return line;
  }
  return std::nullopt;
}

// In place of the line that begins so, or else at the end. An empty one removes it.
std::string with_line(std::string text, std::string_view start, const std::string& line) {
  const std::string ended = line.empty() ? "" : line + '\n';
  if (!text.ends_with('\n')) text += '\n';
  const std::optional<std::string_view> old = line_beginning(text, start);
  if (!old) return text + ended;
  return text.replace(static_cast<std::size_t>(old->data() - text.data()), old->size() + 1, ended);
}

std::string node_key(std::string_view node) { return fmt::format("NodeName={} ", node); }

File with_node_line(std::string_view path, std::string_view node, const std::string& settings) {
  const std::string empty = fmt::format("{} `join` and `leave` keep a line here for each machine.\n", kMark);
  const std::string key = node_key(node);
  return {.path = path,
          .content = with_line(content_of(path).value_or(empty), key, settings.empty() ? "" : key + settings)};
}

std::string node_settings(std::string_view node) {
  const std::string nodes = content_of(kNodesConf).value_or("");
  const std::string key = node_key(node);
  return std::string{line_beginning(nodes, key).value_or(key).substr(key.size())};
}

// A machine's memory moves a little from one boot to the next, which is no change to the machine.
int memory_to_list(const Machine& machine) {
  constexpr std::string_view kKey = "RealMemory=";
  const std::int64_t drift = machine.memory_mib / 100;
  for (const std::string& word : split_list(node_settings(machine.name), " ")) {
    const auto listed = word.starts_with(kKey) ? digits_in(word.substr(kKey.size())) : std::nullopt;
    if (listed && std::abs(*listed - machine.memory_mib) <= drift) return static_cast<int>(*listed);
  }
  return machine.memory_mib;
}

bool sets_slurmd_options() {
  return line_beginning(content_of("/etc/default/slurmd").value_or(""), "SLURMD_OPTIONS=").has_value();
}

}  // namespace

std::optional<FirstMachine> first_machine() {
  if (!is_marked(kSlurmConf)) return std::nullopt;
  const std::string conf = content_of(kSlurmConf).value_or("");
  const std::vector<std::string> words = split_list(line_beginning(conf, kControllerKey).value_or(""), "=() \t\r");
  if (words.size() < 2) throw InputError{fmt::format("{} has lost its SlurmctldHost: put it back", kSlurmConf)};
  return FirstMachine{.name = words[1], .address = words.size() > 2 ? words[2] : words[1]};
}

std::vector<File> files_of_first_machine(const Machine& machine) {
  const std::string fresh = fmt::format(kSlurmConfText, fmt::arg("mark", kMark), fmt::arg("slurmctld", kSlurmctldPort),
                                        fmt::arg("slurmd", kSlurmdPort), fmt::arg("first_srun", kFirstSrunPort),
                                        fmt::arg("last_srun", kLastSrunPort));
  // slurm.conf comes first, since its mark claims the rest.
  std::vector<File> files{
      {.path = kSlurmConf,
       .content = with_line(content_of(kSlurmConf).value_or(fresh), kControllerKey,
                            fmt::format("{}{}({})", kControllerKey, machine.name, machine.address))},
      {.path = kCgroupConf,
       .content = content_of(kCgroupConf).value_or(fmt::format("{}\nConstrainDevices=yes\n", kMark))}};
  std::ranges::move(files_listing(machine), std::back_inserter(files));
  for (const auto& [name, text] : kDeployedFiles) {
    files.push_back({.path = std::filesystem::path{kSlurmFolder} / name,
                     .content = std::string{text},
                     .mode = text.starts_with("#!") ? 0755U : 0644U});
  }
  return files;
}

std::vector<File> files_listing(const Machine& machine) {
  std::string node =
      fmt::format("NodeAddr={} CPUs={} RealMemory={}", machine.address, machine.cpus, memory_to_list(machine));
  std::string gres;
  if (!machine.gpus.empty()) {
    const std::string& type = machine.gpu_type;
    node += fmt::format(" Gres=gpu:{}{}", type.empty() ? "" : type + ':', machine.gpus.size());
    // Debian builds Slurm without NVML, so it cannot find them itself.
    gres = fmt::format("Name=gpu{} File={}[{}] Flags=nvidia_gpu_env", type.empty() ? "" : " Type=" + type,
                       machine.logical ? fmt::format("{}/gpu", kLogicalGpus) : "/dev/nvidia",
                       fmt::join(machine.gpus, ","));
  }
  return {with_node_line(kGresConf, machine.name, gres), with_node_line(kNodesConf, machine.name, node)};
}

File file_without(std::string_view node) {
  const std::string settings = node_settings(node);
  return with_node_line(kNodesConf, node, settings.contains(kLeft) ? settings : settings + std::string{kLeft});
}

std::optional<Listing> listing_of(std::string_view node) {
  constexpr std::string_view kAddressKey = "NodeAddr=";
  const std::string settings = node_settings(node);
  if (settings.empty()) return std::nullopt;
  Listing listing{.has_left = settings.contains(kLeft)};
  for (const std::string& word : split_list(settings, " ")) {
    if (word.starts_with(kAddressKey)) listing.address = word.substr(kAddressKey.size());
  }
  return listing;
}

File slurmd_drop_in(const Machine& machine, std::string_view first_address) {
  // slurmd gives up if it starts before the first machine does.
  std::string text =
      fmt::format("{}\n[Unit]\nConditionPathExists=\n\n[Service]\nRestart=on-failure\nRestartSec=10\n", kMark);
  if (!first_address.empty()) {
    text += fmt::format("Environment=\"SLURMD_OPTIONS=--conf-server {}:{}\"\n", first_address, kSlurmctldPort);
  }
  if (!machine.logical) text += "# After a boot, /dev/nvidiaN appear only on first use.\nExecStartPre=-nvidia-smi -L\n";
  return {.path = kSlurmdDropIn, .content = std::move(text)};
}

std::optional<std::string> foreign_slurm() {
  if (sets_slurmd_options()) return "SLURMD_OPTIONS in /etc/default/slurmd";
  if (is_marked(kSlurmConf)) return std::nullopt;
  std::vector<std::filesystem::path> signs{kSlurmConf, kNodesConf, kGresConf, kCgroupConf};
  for (const DeployedFile& file : kDeployedFiles) signs.push_back(std::filesystem::path{kSlurmFolder} / file.name);
  if (is_marked(kSlurmdDropIn)) {
    signs.resize(1);
  } else {
    signs.insert(signs.end(), {"/etc/slurm-llnl/slurm.conf", "/usr/local/etc/slurm.conf", "/usr/local/sbin/slurmd",
                               kFetchedSlurmFolder, "/var/lib/slurm/slurmctld/node_state"});
    if (const char* named = ::secure_getenv("SLURM_CONF")) signs.emplace_back(named);
    for (const char* unit : {"slurmd", "slurmctld"}) {
      if (is_active(unit)) return fmt::format("{} is running", unit);
    }
  }
  const auto found = std::ranges::find_if(signs, [](const auto& path) { return std::filesystem::exists(path); });
  return found == signs.end() ? std::nullopt : std::optional{found->string()};
}

}  // namespace bursar::setup
