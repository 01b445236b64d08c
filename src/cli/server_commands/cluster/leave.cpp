#include <fmt/format.h>

#include <thread>

#include "cli/framework/output.hpp"
#include "cli/server_commands/cluster/shared.hpp"
#include "cli/server_commands/cluster/steps.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/text.hpp"
#include "setup/layout.hpp"
#include "setup/network.hpp"
#include "setup/slurm_files.hpp"

namespace bursar {
namespace {

std::optional<json::value> node_named(const Client& client, const std::string& name) {
  for (const json::value& node : client.list("/v1/nodes")) {
    if (JsonFields{node}.text("name") == name) return node;
  }
  return std::nullopt;
}

void drain_and_wait(const Client& client, const std::string& name, bool now) {
  const std::string target = "/v1/nodes/" + url_escaped(name);
  json::value node = client.post(target + "/drain", json::object{{"reason", kLeavingReason}, {"now", now}});
  if (const std::vector<std::int64_t> jobs = JsonFields{node}.integers("jobs"); !jobs.empty()) {
    print_text(
        fmt::format("Waiting for {} to stop; `bursar why {}` says when.\n", counted(jobs.size(), "job"), jobs[0]));
    flush_output();
  }
  while (!JsonFields{node}.integers("jobs").empty()) {
    std::this_thread::sleep_for(std::chrono::seconds{1});
    node = client.get(target);
  }
}

void take_out_of_slurm(Steps& steps, const Client& client, const std::string& name, const Arguments& arguments) {
  const bool now = arguments.has("now");
  if (node_named(client, name)) {
    steps.add(
        fmt::format("drain {}, and {}", name, now ? "stop its jobs at once" : "wait for its jobs' protections to end"),
        [client, name, now] { drain_and_wait(client, name, now); });
  }
  steps.add(fmt::format("take {} out of Slurm", name),
            [client, name] { client.remove("/v1/machines/" + url_escaped(name)); });
}

void undo_join(Steps& steps) {
  steps.disable("slurmd");
  for (const std::string_view path : {setup::kLogicalGpus, setup::kFetchedSlurmFolder, setup::kFetchedSlurmCache}) {
    steps.remove(path);
  }
  steps.disable("munge");
  steps.add(fmt::format("remove the cluster's key from {}, and put back the old one", setup::kMungeKey), [] {
    const std::string old = fmt::format("{}~", setup::kMungeKey);
    std::filesystem::remove(setup::kMungeKey);
    if (std::filesystem::exists(old)) std::filesystem::rename(old, setup::kMungeKey);
  });
  steps.remove(kClusterServerFile);
  steps.remove(setup::kSlurmdDropIn);
  steps.add("have systemd read its units again", [] { setup::run_or_throw({"systemctl", "daemon-reload"}); });
}

// It keeps the MUNGE key, and its slurmd would go on calling, so a machine that is up does this itself.
void remove_absent_machine(Steps& steps, const std::string& name, const Arguments& arguments) {
  const std::optional<setup::Listing> listed = setup::listing_of(name);
  if (!listed)
    throw InputError{fmt::format("no machine called {} has joined; `bursar nodes` lists them", in_quotes(name))};
  if (listed->has_left) return;
  if (setup::try_port(listed->address, setup::kSlurmdPort) == setup::PortState::listening) {
    throw InputError{fmt::format("{} is up: run `sudo bursar cluster leave` there", name)};
  }
  take_out_of_slurm(steps, service_client(), name, arguments);
}

}  // namespace

int run_cluster_leave(const Arguments& arguments) {
  require_root();
  const std::string name = arguments.value("NODE").value_or(setup::host_name());
  Steps steps;
  if (const std::optional<setup::FirstMachine> first = setup::first_machine()) {
    if (name == first->name) {
      throw InputError{
          fmt::format("{0} runs the cluster, and cannot leave it: `bursar drain {0}` frees its GPUs", name)};
    }
    remove_absent_machine(steps, name, arguments);
  } else if (name != setup::host_name()) {
    throw InputError{fmt::format("run this on {}, or on the first machine if that one is off", in_quotes(name))};
  } else if (setup::is_marked(setup::kSlurmdDropIn)) {
    if (!arguments.has("force")) take_out_of_slurm(steps, Client{find_endpoint({})}, name, arguments);
    undo_join(steps);
  }
  if (!steps.carry_out(arguments)) return arguments.has("dry-run") ? 0 : 1;
  print_text(fmt::format("{} is in no cluster.\n", name));
  return 0;
}

}  // namespace bursar
