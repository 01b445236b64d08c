#include "server/membership/membership.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <utility>

#include "formats/base64.hpp"
#include "formats/text.hpp"
#include "os/log.hpp"
#include "server/access/secrets.hpp"
#include "server/runtime/tasks.hpp"
#include "setup/layout.hpp"
#include "setup/network.hpp"
#include "setup/people.hpp"
#include "setup/slurm_files.hpp"

namespace bursar {
namespace {

struct Applicant {
  setup::Machine machine;
  bool member = false;  // It has joined before, so its name is its own even at a new address.
  std::vector<std::string> people;
  std::string probe;
  bool busy = false;  // A node of its name has jobs.
};

setup::FirstMachine require_first_machine() {
  if (auto first = setup::first_machine()) return *std::move(first);
  throw HttpError{HttpStatus::conflict, "this server's cluster was not set up by `bursar cluster init`"};
}

Applicant applicant_in(const JsonFields& fields, const Peer& peer) {
  constexpr std::string_view kMapped = "::ffff:";
  fields.allow_only({"token", "machine", "member", "people", "probe"});
  Applicant applicant{.machine = setup::machine_in(fields.required(&JsonFields::object, "machine")),
                      .member = fields.flag("member").value_or(false),
                      .people = fields.texts("people"),
                      .probe = std::to_string(fields.integer("probe", 0).value_or(0))};
  if (applicant.people.size() > setup::kMostHomesTried) fields.refuse("people", "names too many");
  applicant.machine.address = peer.address.substr(peer.address.starts_with(kMapped) ? kMapped.size() : 0);
  if (!setup::is_ipv4(applicant.machine.address))
    throw InputError{"Slurm needs IPv4: join by the server's IPv4 address"};
  return applicant;
}

// The files that would change. Throws if they may not.
std::vector<setup::File> changes_for(const Applicant& applicant) {
  const setup::Machine& machine = applicant.machine;
  const std::optional<setup::Listing> listed = setup::listing_of(machine.name);
  const bool taken = listed && !listed->has_left && listed->address != machine.address && !applicant.member;
  if (taken || machine.name == require_first_machine().name) {
    throw HttpError{HttpStatus::conflict,
                    fmt::format("the cluster has another machine called {}: rename this one with `sudo hostnamectl "
                                "set-hostname NAME`",
                                machine.name)};
  }
  std::vector<setup::File> files = setup::files_listing(machine);
  std::erase_if(files, [](const setup::File& file) { return setup::content_of(file.path) == file.content; });
  if (!files.empty() && applicant.busy) {
    throw HttpError{
        HttpStatus::conflict,
        fmt::format("{0} is not as it was when it joined, and has jobs: `bursar drain {0}` first", machine.name)};
  }
  return files;
}

json::array people_json(const Applicant& applicant) {
  json::array people;
  for (const UnixUser& person : setup::people_here(applicant.people)) {
    const bool probed = std::ranges::count(applicant.people, person.name) > 0;
    people.push_back(json::object{
        {"name", person.name},
        {"uid", person.uid},
        {"gid", person.gid},
        {"home", person.home},
        {"home_is_shared", json_or_null(probed ? setup::sees_probe(person, applicant.probe) : std::nullopt)}});
  }
  return people;
}

json::object check_applicant(const Applicant& applicant) {
  const setup::FirstMachine first = require_first_machine();
  const bool listed = changes_for(applicant).empty();
  json::array closed;
  for (const std::uint16_t port : setup::kNodePorts) {
    if (setup::try_port(applicant.machine.address, port) != setup::PortState::listening) closed.emplace_back(port);
  }
  json::object answer{
      {"name", first.name},
      {"address", first.address},
      {"your_address", applicant.machine.address},
      {"knows_both_names", setup::is_on_network(first.name) && setup::is_on_network(applicant.machine.name)},
      {"listed", listed},
      {"slurm_release", setup::slurm_release()},
      {"munge_key_sha256", hash_of_secret(setup::content_of(setup::kMungeKey).value_or(""))},
      {"closed_ports", std::move(closed)},
      {"people", people_json(applicant)}};
  answer["now"] = json_time(std::chrono::floor<Duration>(std::chrono::system_clock::now()));  // As MUNGE reads it.
  return answer;
}

// And then has slurmctld send its files to every machine.
void tell_slurm(const std::function<void()>& change) {
  try {
    change();
    setup::scontrol({"reconfigure"});
  } catch (const std::runtime_error& error) {
    throw HttpError{HttpStatus::unavailable, fmt::format("on the first machine, {}", error.what())};
  }
}

json::object admit_applicant(const Applicant& applicant) {
  const setup::Machine& machine = applicant.machine;
  for (const setup::File& file : changes_for(applicant)) setup::write_file(file);
  // slurmctld takes a new node only as it starts. Jobs run on meanwhile.
  tell_slurm([] {
    setup::run_or_throw({"systemctl", "reset-failed", "slurmctld.service"});  // systemd allows five starts in 10 s.
    setup::run_or_throw({"systemctl", "restart", "slurmctld.service"});
  });
  log_info("{} joins from {}, with {}", machine.name, machine.address, machine.describe());
  return {{"munge_key", to_base64(setup::content_of(setup::kMungeKey).value_or(""))}};
}

void require_drained(const Context& context, const std::string& name) {
  const std::optional<NodeStatus> node = context.scheduler().node(name);
  if (!node || (node->service != Service::up && node->jobs.empty())) return;
  throw HttpError{HttpStatus::conflict,
                  fmt::format("node {} is not drained: `bursar cluster leave` does that first", terminal_safe(name))};
}

void remove_machine(const std::string& name) {
  if (name == require_first_machine().name) {
    throw HttpError{HttpStatus::conflict, "the first machine runs the cluster, and cannot leave it"};
  }
  if (!setup::listing_of(name)) {
    throw HttpError{HttpStatus::not_found, fmt::format("no machine called {} has joined", in_quotes(name))};
  }
  setup::write_file(setup::file_without(name));
  tell_slurm([&] { setup::scontrol({"update", "NodeName=" + name, "State=FUTURE"}); });
  log_info("{} has left the cluster", name);
}

class Membership {
 public:
  Membership(Tasks& tasks, std::function<bool(std::string_view)> is_join_token)
      : tasks_{tasks}, is_join_token_{std::move(is_join_token)} {}

  void apply(const Request& request, const Reply& reply, json::object (*answer)(const Applicant&)) {
    const json::object body = request.json();
    const JsonFields fields{body};
    if (!request.peer.encrypted) throw HttpError{HttpStatus::conflict, "a machine joins only over https"};
    if (!is_join_token_(fields.required_text("token"))) {
      throw HttpError{HttpStatus::unauthorized,
                      "this token is unknown or has expired: `sudo bursar cluster token` on the first machine prints "
                      "a new line"};
    }
    tasks_.read(reply,
                [this, reply, answer, applicant = applicant_in(fields, request.peer)](const Context& context) mutable {
                  const std::optional<NodeStatus> node = context.scheduler().node(applicant.machine.name);
                  applicant.busy = node && !node->jobs.empty();
                  in_turn(reply, [answer, applicant] { return json_response(answer(applicant)); });
                });
  }

  void remove(const Context& context, const std::string& name, const Reply& reply) {
    require_drained(context, name);
    in_turn(reply, [name] {
      remove_machine(name);
      return Response{.status = HttpStatus::no_content};
    });
  }

 private:
  // One at a time, since each reads Slurm's files and writes them back.
  void in_turn(const Reply& reply, std::function<Response()> work) {
    tasks_.background([this, reply, work = std::move(work)] {
      const std::scoped_lock lock{files_};
      reply.guard([&] { reply.send(work()); });
    });
  }

  Tasks& tasks_;
  std::function<bool(std::string_view)> is_join_token_;
  std::mutex files_;
};

}  // namespace

void install_membership(Router& router, Tasks& tasks, std::function<bool(std::string_view)> is_join_token) {
  const auto membership = std::make_shared<Membership>(tasks, std::move(is_join_token));
  router.post("/v1/machines/check", Allow::anyone, [membership](const Request& request, const Reply& reply) {
    membership->apply(request, reply, check_applicant);
  });
  router.post("/v1/machines", Allow::anyone, [membership](const Request& request, const Reply& reply) {
    membership->apply(request, reply, admit_applicant);
  });
  router.del("/v1/machines/{name}", Allow::administrators,
             tasks.begins([membership](const Context& context, const Request& request, const Reply& reply) {
               membership->remove(context, request.parameter("name"), reply);
             }));
}

}  // namespace bursar
