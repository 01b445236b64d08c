#include "cli/slurm/slurm_commands.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <exception>

#include "cli/framework/output.hpp"
#include "formats/input_error.hpp"
#include "formats/sbatch_script.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

int run_named(std::string_view name, const std::vector<std::string>& words) {
  if (name == "srun") return run_srun(words);
  if (name == "scontrol") return run_scontrol(words);
  if (name == "sbatch" && own_variable(kStepsFileVariable).empty()) return run_sbatch(words);
  throw InputError{fmt::format(
      "there is no Slurm here, and inside a job bursar stands in only for srun, `scontrol requeue` and `scontrol show "
      "hostnames`, not for {}; see `bursar --help`",
      name)};
}

}  // namespace

std::string own_variable(std::string_view name) {
  const char* const value = ::secure_getenv(std::string{name}.c_str());
  return value != nullptr ? value : "";
}

std::optional<int> run_as_slurm_command(std::span<char*> argv) {
  std::string_view name = argv.empty() ? "" : argv.front();
  name.remove_prefix(name.rfind('/') + 1);
  if (std::ranges::count(kSlurmCommands, name) == 0) return std::nullopt;
  try {
    const int code = run_named(name, {argv.begin() + 1, argv.end()});
    flush_output();
    return code;
  } catch (const std::exception& failure) {
    fmt::print(stderr, "{}: error: {}\n", name, terminal_safe(failure.what()));
    return 1;
  }
}

}  // namespace bursar
