#include "cli/server_commands/cluster/join_checks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <thread>
#include <tuple>

#include "cli/jobs/job_text.hpp"
#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "os/user.hpp"
#include "setup/layout.hpp"
#include "setup/network.hpp"
#include "setup/system.hpp"

namespace bursar {
namespace {

// Half the life of the credential that a command of bursar's carries.
constexpr Duration kLargestSkew = std::chrono::seconds{30};

// Each says it of the first person, and counts the others.
struct Complaint {
  std::string cause;
  std::string fix;
  std::vector<std::string> people;

  void add(const std::string& person, std::string its_cause, std::string its_fix) {
    if (people.empty()) std::tie(cause, fix) = std::pair{std::move(its_cause), std::move(its_fix)};
    people.push_back(person);
  }

  void append_to(std::vector<std::string>& problems) const {
    constexpr std::ptrdiff_t kMostNamed = 5;
    if (people.empty()) return;
    const std::ptrdiff_t named = std::min(std::ssize(people), kMostNamed + 1);
    const std::string others =
        fmt::format(" (and so for {}{})", fmt::join(people.begin() + 1, people.begin() + named, ", "),
                    named < std::ssize(people) ? fmt::format(" and {} more", std::ssize(people) - named) : "");
    problems.push_back(fmt::format("{}{}: {}", cause, people.size() > 1 ? others : "", fix));
  }
};

void check_people(std::vector<std::string>& problems, const JsonFields& first, const Arguments& arguments) {
  const std::string there = first.required_text("name");
  const auto ignores = [&](std::string_view check) {
    return std::ranges::count(arguments.values("ignore"), check) > 0;
  };
  Complaint ids;
  Complaint missing;
  Complaint homes;
  for (const JsonFields& person : first.objects("people")) {
    const std::string name = person.required_text("name");
    const auto uid = static_cast<uid_t>(person.required_integer("uid"));
    const auto gid = static_cast<gid_t>(person.required_integer("gid"));
    const std::string home = person.required_text("home");
    const std::optional<UnixUser> here = user_named(name);
    const std::optional<UnixUser> holder = user_with_uid(uid);
    if (holder && holder->name != name && (!here || here->uid != uid)) {
      // MUNGE vouches for the number, so one could act as the other.
      ids.add(
          name, fmt::format("user id {} is {} on {}, and {} here", uid, name, there, holder->name),
          fmt::format("give {0} an id that is free on every machine, with `sudo usermod --uid ID {0}`", holder->name));
    } else if (here && (here->uid != uid || here->gid != gid)) {
      ids.add(
          name,
          fmt::format("{} has the user and group ids {}:{} on {}, and {}:{} here", name, uid, gid, there, here->uid,
                      here->gid),
          fmt::format("make them equal, with `sudo groupmod --gid {1} {2}` and `sudo usermod --uid {0} --gid {1} {2}`",
                      uid, gid, name));
    } else if (!here && !ignores("accounts")) {
      missing.add(name, fmt::format("{} has an account on {}, and none here", name, there),
                  fmt::format("add it with the ids {}:{}, or give --ignore accounts if they run no jobs", uid, gid));
    }
    if (here && person.flag("home_is_shared") == false && !ignores("homes")) {
      homes.add(name, fmt::format("{} is not the same folder here as on {}", home, there),
                "mount it on both, as with NFS, or give --ignore homes if jobs run from another folder that is shared");
    }
  }
  for (const Complaint* each : {&ids, &missing, &homes}) each->append_to(problems);
}

void check_clock(std::vector<std::string>& problems, const JsonFields& first) {
  const Duration ahead = wall_time() - first.required(&JsonFields::time, "now");
  if (std::chrono::abs(ahead) <= kLargestSkew) return;
  problems.push_back(fmt::format(
      "this machine's clock is {} {} that of {}, so MUNGE would refuse it: run `sudo timedatectl set-ntp true` on both",
      format_rough_duration(std::chrono::round<std::chrono::seconds>(std::chrono::abs(ahead))),
      ahead > Duration::zero() ? "ahead of" : "behind", first.required_text("name")));
}

std::string ports_text(const std::vector<std::int64_t>& ports) {
  std::vector<std::string> named;
  named.reserve(ports.size());
  for (const std::int64_t port : ports) {
    named.push_back(port == setup::kLastSrunPort ? fmt::format("{}-{}", setup::kFirstSrunPort, port)
                                                 : std::to_string(port));
  }
  return fmt::format("TCP port {}", fmt::join(named, " and "));
}

// slurmctld restarts whenever another machine joins, and that may be just now.
bool listens_soon(const std::string& address, std::uint16_t port) {
  for (int tries = 0; tries < 6; ++tries) {
    const setup::PortState state = setup::try_port(address, port);
    if (state != setup::PortState::refused) return state == setup::PortState::listening;
    std::this_thread::sleep_for(std::chrono::milliseconds{500});
  }
  return false;
}

void check_ports(std::vector<std::string>& problems, const JsonFields& first) {
  const std::string name = first.required_text("name");
  const std::string address = first.required_text("address");
  if (const std::vector<std::int64_t> here = first.integers("closed_ports"); !here.empty()) {
    problems.push_back(
        fmt::format("{} cannot reach {} of this machine: open the firewall here to the cluster's machines, "
                    "as with `sudo ufw allow from {}`",
                    name, ports_text(here), address));
  }
  std::vector<std::int64_t> there;
  for (const std::uint16_t port : {setup::kSlurmctldPort, setup::kSlurmdPort}) {
    if (!listens_soon(address, port)) there.push_back(port);
  }
  if (setup::try_port(address, setup::kLastSrunPort) == setup::PortState::blocked)
    there.push_back(setup::kLastSrunPort);
  if (there.empty()) return;
  problems.push_back(
      fmt::format("this machine cannot reach {} of {}: see that Slurm runs there, and open its firewall, "
                  "as with `sudo ufw allow from {}`",
                  ports_text(there), name, first.required_text("your_address")));
}

}  // namespace

std::vector<std::string> problems_in_joining(const JsonFields& first, const Arguments& arguments) {
  std::vector<std::string> problems;
  check_clock(problems, first);
  check_people(problems, first, arguments);
  check_ports(problems, first);
  return problems;
}

void require_same_release(const JsonFields& first) {
  const std::string here = setup::slurm_release();
  const std::string there = first.required_text("slurm_release");
  if (here.empty() || here == there) return;
  throw InputError{
      fmt::format("this machine has Slurm {}, and {} has {}: give both the same release of the distribution", here,
                  first.required_text("name"), there)};
}

std::string advice_on_names(const JsonFields& first, const std::string& own_name) {
  const std::string name = first.required_text("name");
  if (first.flag("knows_both_names") == true && setup::is_on_network(name) && setup::is_on_network(own_name)) return {};
  return fmt::format(
      "a job on several machines looks up their names: put `{2} {0}` and `{3} {1}` in DNS or in each /etc/hosts, and "
      "take out any 127.0.1.1 line",
      name, own_name, first.required_text("address"), first.required_text("your_address"));
}

}  // namespace bursar
