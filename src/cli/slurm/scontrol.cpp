#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/un.h>

#include <cstddef>

#include "cli/slurm/slurm_commands.hpp"
#include "formats/host_lists.hpp"
#include "formats/input_error.hpp"
#include "formats/sbatch_script.hpp"
#include "formats/text.hpp"
#include "os/error.hpp"
#include "os/fd.hpp"

namespace bursar {
namespace {

bool names_this_job(std::string_view id) {
  return id == own_variable("SLURM_JOB_ID") ||
         id == own_variable("SLURM_ARRAY_JOB_ID") + '_' + own_variable("SLURM_ARRAY_TASK_ID");
}

void requeue(std::string_view id) {
  if (own_variable(kStepsFileVariable).empty() || !names_this_job(id)) {
    throw InputError{fmt::format("a job can requeue only itself, and {} is not this job's id", in_quotes(id))};
  }
  const std::string name = own_variable(kRequeueVariable);
  if (name.empty()) throw InputError{"this job cannot be requeued, since it said --no-requeue"};
  const Fd socket{or_throw(::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0), "socket")};
  sockaddr_un address{.sun_family = AF_UNIX};
  const std::size_t size =
      offsetof(sockaddr_un, sun_path) + 1 + name.copy(&address.sun_path[1], sizeof address.sun_path - 1);
  or_throw(::sendto(socket.get(), "r", 1, 0, reinterpret_cast<const sockaddr*>(&address), static_cast<socklen_t>(size)),
           "cannot reach the job's supervisor");
}

void show_hostnames(std::string_view list) {
  const std::vector<std::string> hosts = hosts_in(list);
  if (hosts.empty()) throw InputError{fmt::format("{} is not a list of hosts", in_quotes(list))};
  fmt::print("{}\n", fmt::join(hosts, "\n"));
}

}  // namespace

int run_scontrol(const std::vector<std::string>& words) {
  const auto word = [&words](std::size_t place) { return place < words.size() ? lowercase(words[place]) : ""; };
  if (word(0) == "requeue" && words.size() == 2) {
    requeue(word(1).substr(word(1).find('=') + 1));  // It may be written JobId=N.
  } else if (word(0) == "show" && (word(1) == "hostnames" || word(1) == "hostname") && words.size() <= 3) {
    show_hostnames(words.size() == 3 ? words[2] : own_variable("SLURM_JOB_NODELIST"));
  } else {
    throw InputError{
        fmt::format("there is no Slurm here, and bursar stands in only for `scontrol requeue ID` and `scontrol show "
                    "hostnames`, not "
                    "for `scontrol {}`",
                    fmt::join(words, " "))};
  }
  return 0;
}

}  // namespace bursar
