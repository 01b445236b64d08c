#include "cli/jobs/git_state.hpp"

#include <initializer_list>
#include <string>
#include <system_error>

#include "formats/text.hpp"
#include "os/run_program.hpp"

namespace bursar {
namespace {

// To start git takes longer than all the rest of a submission.
bool is_in_repository(const std::filesystem::path& folder) {
  std::error_code unknown;
  for (auto each = std::filesystem::canonical(folder, unknown); !each.empty(); each = each.parent_path()) {
    if (std::filesystem::exists(each / ".git", unknown)) return true;
    if (each == each.root_path()) break;
  }
  return false;
}

ProgramResult run_git(const std::filesystem::path& folder, std::initializer_list<std::string> words) {
  // It must take no lock that its owner's own git would find, and start no daemon.
  Invocation git{.command = {"git", "--no-optional-locks", "-c", "core.fsmonitor=false"},
                 .directory = folder,
                 .timeout = std::chrono::seconds{2},
                 .output_limit = std::size_t{1} << 16U};
  git.command.insert(git.command.end(), words);
  return run_program(git);
}

}  // namespace

void add_git_state(const std::filesystem::path& folder, boost::json::object& job) {
  if (!is_in_repository(folder)) return;
  const ProgramResult head = run_git(folder, {"rev-parse", "--verify", "HEAD"});
  if (!head.ok()) return;
  job["git_commit"] = trimmed(head.output);
  // A large tree on a slow file server may take too long, and then that is not known.
  const ProgramResult status = run_git(folder, {"status", "--porcelain", "--untracked-files=no"});
  if (status.ok()) job["git_clean"] = status.output.empty();
}

}  // namespace bursar
