#include <fmt/format.h>

#include <algorithm>

#include "cli/framework/output.hpp"
#include "cli/server_commands/cluster/local_server.hpp"
#include "cli/server_commands/cluster/shared.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "formats/text_source.hpp"
#include "server/serve.hpp"
#include "setup/certificate.hpp"
#include "setup/layout.hpp"
#include "setup/network.hpp"
#include "setup/server_config.hpp"
#include "setup/slurm_files.hpp"

namespace bursar {
namespace {

std::string address_for(const Arguments& arguments, const std::optional<setup::FirstMachine>& before) {
  std::optional<std::string> address = arguments.value("address");
  if (!address) address = before ? before->address : setup::own_address();
  if (!address) throw InputError{"this machine has no IPv4 address that others could reach: connect it to the network"};
  if (!setup::is_host_or_address(*address) || !setup::is_on_network(*address)) {
    throw InputError{
        fmt::format("{} is unknown or loopback here: give --address this machine's IPv4 address", in_quotes(*address))};
  }
  return *address;
}

void require_fit_to_be_first(const setup::Machine& machine, const std::optional<setup::FirstMachine>& before) {
  if (!before && setup::is_marked(setup::kSlurmdDropIn)) {
    throw InputError{"this machine has joined a cluster: `sudo bursar cluster leave` first"};
  }
  if (before && before->name != machine.name) {
    throw InputError{
        fmt::format("the cluster knows this machine as {0}: `sudo hostnamectl set-hostname {0}`", before->name)};
  }
  if (!setup::has_unit("bursar")) {
    throw InputError{"bursar's service is not installed: install its package, or run `sudo cmake --install build`"};
  }
}

// Slurm would abort a job on a node whose GPUs have changed.
void require_idle_if_changed(const setup::Machine& machine) {
  if (std::ranges::none_of(setup::files_listing(machine), differs) || !setup::is_active("bursar")) return;
  const json::value node = service_client().get("/v1/nodes/" + url_escaped(machine.name));
  if (JsonFields{node}.integers("jobs").empty()) return;
  throw InputError{fmt::format("{0} is not as it was before, and has jobs: `bursar drain {0}` first", machine.name)};
}

void set_up_slurm(Steps& steps, const setup::Machine& machine) {
  steps.install({"munge", "slurmctld", "slurmd", "slurm-client", "dbus"});
  if (!setup::package_version("munge").empty() && !std::filesystem::exists(setup::kMungeKey)) {
    steps.add("make a MUNGE key", [] { setup::run_or_throw({"runuser", "--user=munge", "--", "/usr/sbin/mungekey"}); });
  }
  steps.start("munge");

  std::vector<setup::File> files = setup::files_of_first_machine(machine);
  files.push_back(setup::slurmd_drop_in(machine, ""));
  const bool changed = std::ranges::any_of(files, differs);
  if (changed) {
    steps.stop("slurmd");
    steps.stop("slurmctld");
  }
  for (const setup::File& file : files) steps.write(file);
  steps.make_logical_gpus(machine);
  steps.start("slurmctld");
  if (changed && setup::first_machine()) {
    steps.add("send Slurm's configuration to the other machines", [] { setup::scontrol({"reconfigure"}); });
  }
  steps.start("slurmd");
}

void make_certificate(Steps& steps, const setup::Machine& machine) {
  steps.add(fmt::format("make a certificate, {}", setup::kCertificate), [machine] {
    setup::Certificate made = setup::make_certificate(machine.name, machine.address);
    setup::write_file({.path = setup::kCertificateKey, .content = std::move(made.key), .mode = 0600});
    setup::write_file({.path = setup::kCertificate, .content = std::move(made.certificate)});
  });
}

void check_service_configuration() {
  check_configuration({.default_state = default_state_folder(), .config = setup::kServerConfig});
}

}  // namespace

int run_cluster_init(const Arguments& arguments) {
  require_machine_for_slurm();
  const std::optional<setup::FirstMachine> before = setup::first_machine();
  setup::Machine machine = machine_asked_for(arguments);
  machine.address = address_for(arguments, before);
  require_fit_to_be_first(machine, before);

  const std::string old_text =
      std::filesystem::exists(setup::kServerConfig) ? read_text_file(setup::kServerConfig) : "";
  if (!old_text.empty()) check_service_configuration();
  setup::File config{.path = setup::kServerConfig, .content = setup::config_for_cluster(old_text)};
  // It may hold a database's password.
  if (!old_text.empty()) config.mode = static_cast<mode_t>(std::filesystem::status(config.path).permissions());
  const YamlSection old_config = YamlSection::parse(old_text, setup::kServerConfig);
  const bool runs_slurm = old_config.text("engine") == "slurm" || old_config.has("slurm");
  if (runs_slurm && !before) {
    throw InputError{
        fmt::format("{} is for a Slurm that bursar did not set up: use another machine", setup::kServerConfig)};
  }

  Steps steps;
  if (runs_slurm) {
    require_idle_if_changed(machine);
    if (differs(config)) steps.stop("bursar");
  } else {
    stop_local_service(steps);
    take_over_store(steps, arguments);
  }
  set_up_slurm(steps, machine);
  if (config.content.contains(setup::kCertificate) && !std::filesystem::exists(setup::kCertificate)) {
    make_certificate(steps, machine);
  }
  steps.write(config);
  steps.start("bursar");

  print_text(
      fmt::format("{} is the first machine, at {}, with {}.\n", machine.name, machine.address, machine.describe()));
  if (!steps.carry_out(arguments)) return arguments.has("dry-run") ? 0 : 1;
  wait_until_in_service(service_client(), machine);
  print_text(fmt::format("\nThe cluster is up. Within {}, run this on each of the other machines:\n\n{}\n",
                         format_duration(kUsualJoinLifetime), new_join_line(kUsualJoinLifetime)));
  return 0;
}

}  // namespace bursar
