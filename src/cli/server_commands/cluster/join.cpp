#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <memory>

#include "cli/framework/output.hpp"
#include "cli/server_commands/cluster/join_checks.hpp"
#include "cli/server_commands/cluster/local_server.hpp"
#include "cli/server_commands/cluster/shared.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/base64.hpp"
#include "formats/text.hpp"
#include "server/access/secrets.hpp"
#include "setup/layout.hpp"
#include "setup/network.hpp"
#include "setup/people.hpp"
#include "setup/slurm_files.hpp"

namespace bursar {
namespace {

// Also as `openssl x509 -fingerprint` writes it.
std::string fingerprint_in(std::string_view text) {
  constexpr std::size_t kDigits = 64;
  std::string digits = lowercase(text);
  std::erase(digits, ':');
  if (digits.size() == kDigits && digits.find_first_not_of("0123456789abcdef") == std::string::npos) return digits;
  throw InputError{fmt::format("--fingerprint: {} is not 64 hexadecimal digits; copy the whole line", in_quotes(text))};
}

Endpoint first_machine_in(const Arguments& arguments) {
  Endpoint endpoint = parse_endpoint(arguments.at("URL"));
  if (!endpoint.tls) throw InputError{"a machine joins only over https: copy the line as it was printed"};
  endpoint.fingerprint = fingerprint_in(arguments.at("fingerprint"));
  return endpoint;
}

std::string read_token() {
  if (::isatty(STDIN_FILENO) != 0) fmt::print(stderr, "Token: ");
  std::string token;
  std::getline(std::cin, token);
  if (trimmed(token).empty()) throw InputError{"there is no token on standard input: copy the whole line"};
  return std::string{trimmed(token)};
}

// Meanwhile this machine listens on Slurm's ports, and has a file in people's homes, for the first one to try.
json::value have_it_checked(const Client& first, json::object application) {
  const char* sudo_user = ::secure_getenv("SUDO_USER");
  std::vector<UnixUser> people = setup::people_here(split_list(sudo_user == nullptr ? "" : sudo_user));
  people.resize(std::min(people.size(), setup::kMostHomesTried));
  const setup::HomeProbes probes{people};
  application["probe"] = std::stoll(probes.id());
  json::array& names = application["people"].emplace_array();
  for (const UnixUser& person : people) names.emplace_back(person.name);

  std::vector<Fd> listeners;
  listeners.reserve(setup::kNodePorts.size());
  for (const std::uint16_t port : setup::kNodePorts) listeners.push_back(setup::listen_on(port));
  try {
    return first.post("/v1/machines/check", application);
  } catch (const Unavailable&) {
    throw;
  } catch (const Unreachable&) {
    const Endpoint& server = first.endpoint();
    if (setup::try_port(server.host, static_cast<std::uint16_t>(std::stoi(server.port))) == setup::PortState::listening)
      throw;
    throw std::runtime_error{
        fmt::format("this machine cannot reach TCP port {0} of {1}: see that bursar runs there, and open its firewall, "
                    "as with `sudo ufw allow {0}/tcp`",
                    server.port, server.host)};
  }
}

// A certificate from an authority that this machine trusts will be renewed, so only any other is pinned.
setup::File server_file(Endpoint endpoint) {
  std::string line = endpoint.address;
  const std::string fingerprint = std::exchange(endpoint.fingerprint, {});
  try {
    std::ignore = Connection{endpoint};
  } catch (const InputError&) {
    line += ' ' + fingerprint;
  }
  return {.path = kClusterServerFile, .content = line + '\n'};
}

void adopt_munge_key(const std::string& key) {
  const std::optional<std::string> old = setup::content_of(setup::kMungeKey);
  setup::run_or_throw({"systemctl", "stop", "munge.service"});  // The package starts it as it is installed.
  setup::File file{
      .path = fmt::format("{}~", setup::kMungeKey), .content = old.value_or(""), .mode = 0600, .owner = "munge"};
  if (old) setup::write_file(file);
  file.path = setup::kMungeKey;
  file.content = key;
  setup::write_file(file);
}

Steps steps_to_join(const Client& client, const json::object& application, const JsonFields& first,
                    const setup::Machine& machine) {
  const bool member = setup::is_marked(setup::kSlurmdDropIn);
  const bool has_key =
      hash_of_secret(setup::content_of(setup::kMungeKey).value_or("")) == first.text("munge_key_sha256");
  if (member && !has_key)
    throw InputError{"this machine has joined another cluster: `sudo bursar cluster leave` first"};

  Steps steps;
  stop_local_service(steps);
  if (setup::is_enabled("bursar")) steps.disable("bursar");
  steps.install({"munge", "slurmd", "slurm-client", "dbus"});
  const setup::File drop_in = setup::slurmd_drop_in(machine, first.required_text("address"));
  const bool registers = first.flag("listed") != true || !member;
  if (registers || differs(drop_in)) steps.stop("slurmd");
  const auto key = std::make_shared<std::string>();
  if (registers) {
    steps.add(fmt::format("add {} to Slurm on {}, which restarts slurmctld and stops no job", machine.name,
                          first.required_text("name")),
              [&client, &application, &first, key] {
                require_same_release(first);
                const json::value answer = client.post("/v1/machines", application);
                *key = bytes_of_base64(JsonFields{answer}.required_text("munge_key")).value();
              });
  }
  if (!has_key) {
    steps.stop("munge");
    steps.add(fmt::format("put the cluster's key in {0}, and keep the old one as {0}~", setup::kMungeKey),
              [key] { adopt_munge_key(*key); });
  }
  steps.start("munge");
  steps.write(drop_in);
  steps.write(server_file(client.endpoint()));
  steps.make_logical_gpus(machine);
  steps.start("slurmd");
  return steps;
}

}  // namespace

int run_cluster_join(const Arguments& arguments) {
  const Client client{first_machine_in(arguments)};
  require_machine_for_slurm();
  if (setup::first_machine()) throw InputError{"this is the first machine of a cluster: run the line on the others"};
  const setup::Machine machine = machine_asked_for(arguments);
  const json::object application{{"token", read_token()},
                                 {"machine", setup::machine_json(machine)},
                                 {"member", setup::is_marked(setup::kSlurmdDropIn)}};

  const json::value answer = have_it_checked(client, application);
  const JsonFields first{answer};
  const std::vector<std::string> problems = problems_in_joining(first, arguments);
  for (const std::string& problem : problems) print_note(problem);
  if (!problems.empty()) return 1;
  require_same_release(first);

  const Steps steps = steps_to_join(client, application, first, machine);
  print_text(fmt::format("{} joins the cluster of {}, at {}, with {}.\n", machine.name, first.required_text("name"),
                         first.required_text("your_address"), machine.describe()));
  if (const std::string advice = advice_on_names(first, machine.name); !advice.empty()) print_note(advice);
  if (!steps.carry_out(arguments)) return arguments.has("dry-run") ? 0 : 1;
  wait_until_in_service(client, machine);
  print_text(fmt::format("\n{} is in the cluster.\n", machine.name));
  return 0;
}

}  // namespace bursar
