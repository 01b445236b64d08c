#include "engine/local/run/cgroup.hpp"

#include <fcntl.h>
#include <linux/bpf.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <cstddef>
#include <cstring>
#include <optional>
#include <sstream>

#include "os/error.hpp"
#include "os/fd.hpp"
#include "os/processes.hpp"

namespace bursar {
namespace {

constexpr int kNvidiaMajor = 195;

// Returns 0, to refuse, for the denied character devices, and 1 for any other.
std::vector<bpf_insn> device_filter(const std::vector<int>& denied_minors) {
  std::vector<bpf_insn> program;
  const auto load = [&](std::size_t member) {
    program.push_back({BPF_LDX | BPF_MEM | BPF_W, BPF_REG_2, BPF_REG_1, static_cast<std::int16_t>(member), 0});
  };
  const auto answer = [&](int allowed) {
    program.push_back({BPF_ALU64 | BPF_MOV | BPF_K, BPF_REG_0, 0, 0, allowed});
    program.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
  };
  const auto skip_answer_if = [&](std::uint8_t comparison, int value) {
    program.push_back({static_cast<std::uint8_t>(BPF_JMP | comparison | BPF_K), BPF_REG_2, 0, 2, value});
  };

  load(offsetof(bpf_cgroup_dev_ctx, access_type));
  skip_answer_if(BPF_JSET, BPF_DEVCG_DEV_CHAR);
  answer(1);
  load(offsetof(bpf_cgroup_dev_ctx, major));
  skip_answer_if(BPF_JEQ, kNvidiaMajor);
  answer(1);
  load(offsetof(bpf_cgroup_dev_ctx, minor));
  for (const int minor : denied_minors) {
    skip_answer_if(BPF_JNE, minor);
    answer(0);
  }
  answer(1);
  return program;
}

void attach_device_filter(const std::filesystem::path& cgroup, const std::vector<int>& denied_minors) {
  const std::vector<bpf_insn> program = device_filter(denied_minors);
  bpf_attr request;
  std::memset(&request, 0, sizeof request);  // The kernel checks every byte of the union.
  request.prog_type = BPF_PROG_TYPE_CGROUP_DEVICE;
  request.insn_cnt = static_cast<std::uint32_t>(program.size());
  request.insns = reinterpret_cast<std::uintptr_t>(program.data());
  request.license = reinterpret_cast<std::uintptr_t>("");
  const Fd filter{static_cast<int>(or_throw(::syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof request), "bpf"))};

  const Fd folder = open_file(cgroup, O_RDONLY | O_DIRECTORY);
  std::memset(&request, 0, sizeof request);
  request.target_fd = static_cast<std::uint32_t>(folder.get());
  request.attach_bpf_fd = static_cast<std::uint32_t>(filter.get());
  request.attach_type = BPF_CGROUP_DEVICE;
  request.attach_flags = BPF_F_ALLOW_MULTI;
  or_throw(::syscall(SYS_bpf, BPF_PROG_ATTACH, &request, sizeof request), "bpf");
}

// This process's own cgroups that might control devices, in the usual places: version 2 first.
std::vector<std::filesystem::path> own_cgroups() {
  std::vector<std::filesystem::path> folders;
  std::istringstream lines{read_kernel_file("/proc/self/cgroup")};
  for (std::string line; std::getline(lines, line);) {
    const std::string path = line.substr(line.find(':', line.find(':') + 1) + 1);
    if (line.starts_with("0::")) {
      folders.insert(folders.begin(), {"/sys/fs/cgroup" + path, "/sys/fs/cgroup/unified" + path});
    } else if (line.contains(":devices:")) {
      folders.emplace_back("/sys/fs/cgroup/devices" + path);
    }
  }
  std::erase_if(folders, [](const auto& folder) { return ::access((folder / "cgroup.procs").c_str(), F_OK) != 0; });
  return folders;
}

std::optional<std::string> why_not_confined_below(const std::filesystem::path& parent) {
  const std::filesystem::path trial = parent / ("bursar-trial-" + std::to_string(::getpid()));
  try {
    make_device_cgroup(trial, {0});
    ::rmdir(trial.c_str());
    return std::nullopt;
  } catch (const std::system_error& failure) {
    ::rmdir(trial.c_str());
    return failure.what();
  }
}

}  // namespace

std::expected<std::filesystem::path, std::string> find_cgroup_for_runs() {
  if (::geteuid() != 0) return std::unexpected{"the server is not root"};
  std::string cause = "no cgroup is mounted under /sys/fs/cgroup";
  for (const std::filesystem::path& folder : own_cgroups()) {
    const std::optional<std::string> failure = why_not_confined_below(folder);
    if (!failure) return folder;
    cause = *failure;
  }
  return std::unexpected{cause};
}

void make_device_cgroup(const std::filesystem::path& cgroup, const std::vector<int>& denied_minors) {
  or_throw(::mkdir(cgroup.c_str(), 0755), cgroup.native());
  if (!std::filesystem::exists(cgroup / "devices.deny")) {
    attach_device_filter(cgroup, denied_minors);
    return;
  }
  const Fd rules = open_file(cgroup / "devices.deny", O_WRONLY);
  for (const int minor : denied_minors) {
    write_all(rules.get(), "c " + std::to_string(kNvidiaMajor) + ':' + std::to_string(minor) + " rwm");
  }
}

void enter_cgroup(const std::filesystem::path& cgroup) {
  write_all(open_file(cgroup / "cgroup.procs", O_WRONLY).get(), "0");
}

bool clear_cgroup(const std::filesystem::path& cgroup) {
  if (cgroup.empty()) return true;
  std::istringstream members{read_kernel_file(cgroup / "cgroup.procs")};
  for (pid_t member = 0; members >> member;) {
    if (member > 1) ::kill(member, SIGKILL);  // A process outside this pid namespace is listed as 0.
  }
  return ::rmdir(cgroup.c_str()) == 0 || errno != EBUSY;
}

}  // namespace bursar
