#include "engine/local/machine.hpp"

#include <fmt/format.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "engine/local/run/cgroup.hpp"
#include "os/processes.hpp"

namespace bursar {
namespace {

// They ration no CPUs or memory: each stands for a machine larger than its part of this one.
void declare_logical_nodes(Machine& machine, int gpus, const LocalSettings& settings) {
  for (int number = 1; number <= settings.logical_nodes; ++number) {
    machine.nodes.push_back(
        {.name = fmt::format("node{}", number), .resources = {.gpus = gpus}, .gpu_type = settings.gpu_type});
  }
  machine.notes.push_back(
      fmt::format("the GPUs are logical ({} on each node): jobs get GPU numbers, but no hardware stands behind them, "
                  "and devices are not confined",
                  gpus));
}

void find_gpus(Machine& machine) {
  const auto access = std::make_shared<GpuAccess>();
  const auto nvml = access->nvml();
  for (int gpu = 0; nvml && gpu < (*nvml)->count(); ++gpu) machine.gpus.push_back((*nvml)->identity(gpu));
  if (!machine.gpus.empty()) {
    machine.gpu_access = access;
    return;
  }
  machine.notes.push_back(
      fmt::format("no GPU was found ({}), so only jobs with --gpus 0 can run: to try bursar without GPUs, start the "
                  "server with --logical-gpus 8",
                  nvml ? "NVML lists none" : nvml.error()));
}

std::expected<std::filesystem::path, std::string> cgroup_for(const Machine& machine, const LocalSettings& settings) {
  if (!settings.confine_devices) return std::unexpected{"confine_devices is off"};
  if (std::ranges::any_of(machine.gpus, [](const GpuIdentity& gpu) { return !gpu.minor || gpu.uuid.empty(); })) {
    return std::unexpected{"NVML does not identify every GPU"};
  }
  return find_cgroup_for_runs();
}

void choose_confinement(Machine& machine, const LocalSettings& settings) {
  const auto cgroup = cgroup_for(machine, settings);
  if (cgroup) {
    machine.cgroup = *cgroup;
    return;
  }
  machine.notes.push_back(fmt::format(
      "devices are not confined ({}): only CUDA_VISIBLE_DEVICES keeps a job to its own GPUs", cgroup.error()));
}

NodeSpec real_node(const std::vector<GpuIdentity>& gpus, const std::string& gpu_type) {
  utsname system{};
  ::uname(&system);
  const std::string host = &system.nodename[0];
  const long memory_mib = (::get_phys_pages() * ::getpagesize()) >> 20;
  return {.name = host.substr(0, host.find('.')),
          .resources = {.gpus = static_cast<std::int32_t>(gpus.size()),
                        .millicpus = ::get_nprocs() * 1000,
                        .memory_mib = static_cast<std::int32_t>(memory_mib)},
          .gpu_type = gpu_type.empty() && !gpus.empty() ? gpu_type_from_name(gpus.front().name) : gpu_type};
}

}  // namespace

Machine inspect_machine(const LocalSettings& settings) {
  Machine machine{.boot_id = read_kernel_file("/proc/sys/kernel/random/boot_id").substr(0, 36)};
  if (settings.logical_gpus) {
    declare_logical_nodes(machine, *settings.logical_gpus, settings);
  } else {
    find_gpus(machine);
    if (!machine.gpus.empty()) choose_confinement(machine, settings);
    machine.nodes.push_back(real_node(machine.gpus, settings.gpu_type));
  }
  return machine;
}

std::string Machine::visible_devices(const std::vector<int>& devices) const {
  // CUDA numbers only the devices that it can open, so under confinement only a UUID names the right one.
  std::vector<std::string> names;
  names.reserve(devices.size());
  for (const int device : devices) {
    names.push_back(cgroup.empty() ? std::to_string(device) : gpus.at(static_cast<std::size_t>(device)).uuid);
  }
  return fmt::format("{}", fmt::join(names, ","));
}

std::vector<int> Machine::minors_other_than(const std::vector<int>& devices) const {
  std::vector<int> minors;
  for (int index = 0; const GpuIdentity& gpu : gpus) {
    if (std::ranges::count(devices, index++) == 0 && gpu.minor) minors.push_back(*gpu.minor);
  }
  return minors;
}

std::string gpu_type_from_name(std::string_view name) {
  std::string plain;
  for (const unsigned char letter : name) {
    plain += std::isalnum(letter) != 0 ? static_cast<char>(std::tolower(letter)) : ' ';
  }
  std::istringstream words{plain};
  std::string previous;
  for (std::string word; words >> word; previous = word) {
    if (std::isdigit(word.front()) != 0) return previous + word;  // "RTX 4090"
    if (word.find_first_of("0123456789") != std::string::npos) return word;
  }
  return previous;
}

}  // namespace bursar
