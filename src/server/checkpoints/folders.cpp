#include "server/checkpoints/folders.hpp"

#include <fmt/core.h>

#include <utility>
#include <vector>

#include "formats/numbers.hpp"
#include "formats/text.hpp"
#include "os/run_program.hpp"
#include "server/base/denied.hpp"

namespace bursar {
namespace {

ProgramResult run_on_folders(std::vector<std::string> command, const Credentials& owner,
                             std::span<const std::string> folders, const std::stop_token& stop) {
  Invocation invocation{.command = std::move(command),
                        .environment = std::vector<std::string>{"PATH=/usr/bin:/bin"},
                        .directory = "/",
                        .as = owner,
                        .timeout = std::chrono::minutes{30},
                        .output_limit = std::size_t{256} << 20U,
                        .cancel = stop};
  for (const std::string& folder : folders) invocation.input.append(folder).push_back('\0');
  return folders.empty() ? ProgramResult{} : run_program(invocation);
}

}  // namespace

std::map<std::string, std::int64_t> folder_sizes(const Credentials& owner, std::span<const std::string> folders,
                                                 const std::stop_token& stop) {
  const ProgramResult result = run_on_folders(
      {"du", "--summarize", "--block-size=1", "--one-file-system", "--null", "--files0-from=-"}, owner, folders, stop);
  // It exits with 1 for a folder that is not there, as most are not.
  if (result.timed_out || result.exit_code > 1) {
    throw Denied{Denial::unavailable, fmt::format("the folders cannot be measured: {}", result.complaint())};
  }
  std::map<std::string, std::int64_t> sizes;
  for (const std::string_view line : split(result.output, '\0')) {
    const std::size_t tab = line.find('\t');
    if (const auto bytes = digits_in(line.substr(0, tab))) sizes.emplace(line.substr(tab + 1), *bytes);
  }
  return sizes;
}

std::string remove_folders(const Credentials& owner, std::span<const std::string> folders,
                           const std::stop_token& stop) {
  const ProgramResult result =
      run_on_folders({"xargs", "-0", "rm", "-rf", "--one-file-system", "--"}, owner, folders, stop);
  return result.ok() ? "" : valid_utf8(result.complaint());
}

void remove_empty_folders(const Credentials& owner, std::span<const std::string> folders, const std::stop_token& stop) {
  run_on_folders({"xargs", "-0", "rmdir", "--"}, owner, folders, stop);
}

}  // namespace bursar
