#include "cli/server_commands/cluster/shared.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <thread>

#include "cli/server_commands/server_commands.hpp"
#include "formats/durations.hpp"
#include "os/run_program.hpp"
#include "server/serve.hpp"
#include "setup/certificate.hpp"
#include "setup/layout.hpp"
#include "setup/server_config.hpp"
#include "setup/slurm_files.hpp"

namespace bursar {
namespace {

constexpr Duration kLongestStart = std::chrono::seconds{90};

std::string state_in_slurm(const std::string& node) {
  const std::string conf =
      fmt::format("{}/slurm.conf", setup::first_machine() ? setup::kSlurmFolder : setup::kFetchedSlurmFolder);
  if (!std::filesystem::exists(conf)) return {};
  return run_program({.command = {"sinfo", "--noheader", "--nodes=" + node, "--format=%T"},
                      .extra_environment = {"SLURM_CONF=" + conf}})
      .output;
}

// Empty once it is, or would be but for an operator's drain.
std::string why_not_in_service(const Client& client, const setup::Machine& machine) {
  try {
    const std::string state = state_in_slurm(machine.name);
    const std::string target = "/v1/nodes/" + url_escaped(machine.name);
    const json::value answer = client.get(target);
    const JsonFields node{answer};
    if (state.empty() || state.contains('*') || state.contains("unknown")) return "Slurm has not heard from it";
    if (node.integer("gpus") != std::ssize(machine.gpus)) return "the server has not seen its GPUs";
    const std::optional<JsonFields> drain = node.object("drain");
    if (!drain) return state.contains("drain") ? "it is drained in Slurm" : "";
    const std::string reason = drain->required_text("reason");
    if (reason == kLeavingReason) client.post(target + "/undrain");
    return reason == kLeavingReason || drain->text("source") == "engine" ? reason : "";
  } catch (const Refused& refusal) {
    return refusal.what();
  } catch (const Unreachable& failure) {
    return failure.what();
  }
}

}  // namespace

void require_root() {
  if (::geteuid() != 0) throw InputError{"this needs root: run it with sudo"};
}

void require_machine_for_slurm() {
  require_root();
  if (!find_program("apt-get") || !std::filesystem::exists("/run/systemd/system")) {
    throw InputError{"this needs apt and systemd, as on Debian: elsewhere, set up Slurm by hand (see slurm.md)"};
  }
  constexpr std::string_view kOldestRelease = "22.05";
  if (const std::string release = setup::slurm_release_on_offer(); !release.empty() && release < kOldestRelease) {
    throw InputError{fmt::format("this system has Slurm {}, and bursar needs {} or later: upgrade the system first",
                                 release, kOldestRelease)};
  }
  if (const auto sign = setup::foreign_slurm()) {
    throw InputError{
        fmt::format("this machine has a Slurm that bursar did not set up ({}), and nothing was changed: remove it, or "
                    "see `bursar doctor` to run bursar on it",
                    *sign)};
  }
}

setup::Machine machine_asked_for(const Arguments& arguments) {
  const std::optional<std::int64_t> logical = arguments.integer("logical-gpus", 0, setup::kMostGpusOfMachine);
  return setup::this_machine(logical ? std::optional{static_cast<int>(*logical)} : std::nullopt,
                             arguments.value("gpu-type"));
}

std::filesystem::path service_state_folder() {
  if (!std::filesystem::exists(setup::kServerConfig)) return default_state_folder();
  return state_folder_of({.default_state = default_state_folder(), .config = setup::kServerConfig});
}

Client service_client() {
  return Client{parse_endpoint(ServeOptions{.state = service_state_folder()}.socket().string())};
}

void wait_until_in_service(const Client& client, const setup::Machine& machine) {
  const auto deadline = std::chrono::steady_clock::now() + kLongestStart;
  // Twice in a row, since the server may be a moment behind Slurm.
  for (int good = 0; good < 2;) {
    std::this_thread::sleep_for(std::chrono::milliseconds{500});
    const std::string why = why_not_in_service(client, machine);
    good = why.empty() ? good + 1 : 0;
    if (!why.empty() && std::chrono::steady_clock::now() > deadline) {
      throw std::runtime_error{
          fmt::format("{} is set up, but not in service ({}): see `journalctl -u slurmd -u slurmctld -u bursar`",
                      machine.name, why)};
    }
  }
}

std::string new_join_line(Duration lifetime) {
  const std::optional<setup::FirstMachine> first = setup::first_machine();
  if (!first) throw InputError{"this is not the first machine of a cluster: run it where `bursar cluster init` ran"};
  const YamlSection config = YamlSection::read_file(setup::kServerConfig);
  const std::string fingerprint = setup::fingerprint_of(setup::certificate_file(config));
  const json::value token = service_client().post(
      "/v1/tokens",
      json::object{{"join", true}, {"name", "cluster join"}, {"lifetime_seconds", json_seconds(lifetime)}});
  // On standard input, since anyone can read a command line, and sudo logs it.
  return fmt::format("sudo bursar cluster join {} --fingerprint {} <<<{}", setup::server_url(config, first->address),
                     fingerprint, JsonFields{token}.required_text("token"));
}

int run_cluster_token(const Arguments& arguments) {
  const std::optional<std::string> expires = arguments.value("expires");
  const Duration lifetime = expires ? about("--expires", [&] { return parse_period(*expires); }) : kUsualJoinLifetime;
  require_root();
  fmt::print("{}\n", new_join_line(lifetime));
  return 0;
}

}  // namespace bursar
