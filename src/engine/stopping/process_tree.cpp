#include "engine/stopping/process_tree.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <ranges>
#include <span>
#include <string_view>

namespace bursar {
namespace {

constexpr auto kShells = std::to_array<std::string_view>({"sh", "bash", "dash", "ash", "zsh", "ksh", "csh", "tcsh"});
constexpr auto kRankVariables =
    std::to_array<std::string_view>({"LOCAL_RANK=", "OMPI_COMM_WORLD_LOCAL_RANK=", "MPI_LOCALRANKID="});
// By the kernel's name for each. They pass signals on to a whole container, or serve its files or its network.
constexpr auto kContainerRuntimes = std::to_array<std::string_view>(
    {"apptainer", "singularity", "starter", "starter-suid", "appinit", "sinit", "squashfuse", "squashfuse_ll",
     "fuse-overlayfs", "fuse2fs", "podman", "podman pause", "conmon", "catatonit", "slirp4netns", "pasta"});
constexpr std::string_view kLoaderWorker = "pt_data_worker";

bool has_signal(std::uint64_t mask, int signal) { return ((mask >> (signal - 1)) & 1U) != 0; }

std::string_view base_name(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::vector<std::string> strings_in(const std::string& path) {
  std::string bytes = read_kernel_file(path);
  if (bytes.ends_with('\0')) bytes.pop_back();
  std::vector<std::string> strings;
  for (const auto piece : std::views::split(bytes, '\0')) strings.emplace_back(piece.begin(), piece.end());
  return strings;
}

std::string_view status_field(std::string_view status, std::string_view label) {
  const std::size_t at = status.find(label);
  if (at == std::string_view::npos) return {};
  status.remove_prefix(at + label.size());
  return status.substr(0, status.find('\n'));
}

std::uint64_t signal_mask(std::string_view status, std::string_view label) {
  const std::string_view digits = status_field(status, label);
  std::uint64_t mask = 0;
  std::from_chars(digits.begin(), digits.end(), mask, 16);
  return mask;
}

std::optional<std::string> local_rank_in(const std::vector<std::string>& environment) {
  for (const std::string_view prefix : kRankVariables) {
    for (const std::string& variable : environment) {
      if (variable.starts_with(prefix)) return variable;
    }
  }
  return std::nullopt;
}

JobProcess describe(const ProcessEntry& entry) {
  const std::string folder = "/proc/" + std::to_string(entry.pid);
  const std::string status = read_kernel_file(folder + "/status");
  const std::string waits_in = read_kernel_file(folder + "/wchan");
  return {.pid = entry.pid,
          .parent = entry.parent,
          .name = std::string{status_field(status, "Name:\t")},
          .arguments = strings_in(folder + "/cmdline"),
          .local_rank = local_rank_in(strings_in(folder + "/environ")),
          .caught = signal_mask(status, "\nSigCgt:\t"),
          .blocked = signal_mask(status, "\nSigBlk:\t"),
          .ignored = signal_mask(status, "\nSigIgn:\t"),
          .suspended = status_field(status, "\nState:\t").starts_with('T'),
          .only_waits = waits_in == "do_wait" && status_field(status, "\nThreads:\t") == "1"};
}

// Whether `outer` is some words and then `inner`, as `timeout 8h python train.py` is.
bool ends_with_command(std::span<const std::string> outer, std::span<const std::string> inner) {
  if (inner.empty() || inner.size() >= outer.size()) return false;
  outer = outer.last(inner.size());
  return base_name(outer.front()) == base_name(inner.front()) && std::ranges::equal(outer.subspan(1), inner.subspan(1));
}

bool wraps(const JobProcess& parent, const JobProcess& child) {
  const std::span<const std::string> command = child.arguments;
  if (ends_with_command(parent.arguments, command)) return true;
  // The kernel puts a script's interpreter before its name.
  return command.size() > 1 && command[1].contains('/') && parent.arguments.size() >= command.size() &&
         base_name(parent.arguments.front()) != base_name(command.front()) &&
         ends_with_command(parent.arguments, command.subspan(1));
}

// A trainer that starts the other ranks itself, as Lightning does, hands its own number to helpers such as a logger.
// What sets a launcher's first rank apart is that it runs a script which the launcher was told to run.
bool is_first_rank(const JobProcess& process, const JobProcess& launcher) {
  if (!process.local_rank || !process.local_rank->ends_with("=0") || launcher.arguments.size() < 2) return false;
  const std::span<const std::string> told = std::span{launcher.arguments}.subspan(1);
  const auto was_told = [&](const std::string& word) {
    return !word.starts_with('-') && std::ranges::count(told, word) > 0;
  };
  return !std::ranges::equal(told, process.arguments | std::views::drop(1)) &&
         std::ranges::any_of(process.arguments, was_told);
}

}  // namespace

bool JobProcess::catches(int signal) const { return has_signal(caught, signal); }

bool JobProcess::handles(int signal) const {
  // For a trap on EXIT, bash catches every fatal signal, and then only cleans up and dies.
  if (is_shell()) return catches(signal) && !catches(SIGVTALRM);
  // A blocked signal is read with sigwait or signalfd.
  return name != kLoaderWorker && (catches(signal) || has_signal(blocked, signal));
}

bool JobProcess::is_shell() const {
  if (arguments.empty()) return false;
  std::string_view program = base_name(arguments.front());
  if (program.starts_with('-')) program.remove_prefix(1);  // A login shell.
  return std::ranges::count(kShells, program) > 0;
}

bool JobProcess::is_container_runtime() const {
  // Podman runs itself again as /proc/self/exe.
  const std::string_view program = name == "exe" && !arguments.empty() ? base_name(arguments.front()) : name;
  return std::ranges::count(kContainerRuntimes, program) > 0;
}

// POSIX has a shell with job control ignore the one, and the commands that a script starts with & ignore the others.
bool JobProcess::is_interactive() const { return has_signal(ignored, SIGTTOU) || has_signal(ignored, SIGTSTP); }
bool JobProcess::in_background() const {
  return has_signal(ignored, SIGQUIT) && (!is_shell() || has_signal(ignored, SIGINT));
}

std::vector<std::string> JobProcess::files_being_written(bool printed) const {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  std::error_code gone;
  for (fs::directory_iterator link{"/proc/" + std::to_string(pid) + "/fd", gone}, end; link != end;
       link.increment(gone)) {
    const bool prints = name == "tee" || link->path().filename() == "1" || link->path().filename() == "2";
    const bool writes = (fs::symlink_status(*link, gone).permissions() & fs::perms::owner_write) != fs::perms::none;
    const fs::path file = fs::read_symlink(*link, gone);
    if (prints == printed && writes && file.is_absolute() && !file.native().starts_with("/dev/"))
      files.push_back(file.filename());
  }
  return files;
}

std::string JobProcess::label() const {
  constexpr std::size_t kLongestWord = 40;
  if (name == kLoaderWorker) return "DataLoader worker";
  if (arguments.empty() || is_srun()) return name;
  std::string text{base_name(arguments.front()).substr(0, kLongestWord)};
  if (!text.starts_with("python") && !is_shell()) return text;
  const auto script = std::find_if(arguments.begin() + 1, arguments.end(),
                                   [](const std::string& word) { return word == "-c" || !word.starts_with('-'); });
  if (script == arguments.end() || *script == "-c") return text;
  return text.append(" ").append(base_name(*script).substr(0, kLongestWord));
}

ProcessTree::ProcessTree(const std::vector<ProcessEntry>& entries) {
  for (const ProcessEntry& entry : entries) {
    if (!entry.dead) processes_.emplace(entry.pid, describe(entry));
  }
  for (const auto& [pid, process] : processes_) {
    by_parent_.emplace(process.parent, &process);
    if (!processes_.contains(process.parent)) roots_.push_back(&process);
  }
}

const JobProcess* ProcessTree::find(pid_t pid) const {
  const auto found = processes_.find(pid);
  return found == processes_.end() ? nullptr : &found->second;
}

ProcessTree::Members ProcessTree::children(const JobProcess& process) const {
  Members found;
  const auto [first, last] = by_parent_.equal_range(process.pid);
  for (auto child = first; child != last; ++child) found.push_back(child->second);
  return found;
}

ProcessTree::Members ProcessTree::descendants(const JobProcess& process) const {
  Members found = children(process);
  for (std::size_t next = 0; next < found.size(); ++next) {
    for (const JobProcess* child : children(*found[next])) found.push_back(child);
  }
  return found;
}

ProcessTree::Members ProcessTree::ancestors(const JobProcess& process) const {
  Members found;
  for (const JobProcess* above = find(process.parent); above != nullptr; above = find(above->parent)) {
    found.push_back(above);
  }
  return found;
}

bool ProcessTree::is_launcher(const JobProcess& process) const {
  const auto launches = [&](const JobProcess* below) {
    return wraps(process, *below) || (below->local_rank != process.local_rank && is_first_rank(*below, process));
  };
  return process.is_srun() || process.is_container_runtime() || std::ranges::any_of(descendants(process), launches);
}

}  // namespace bursar
