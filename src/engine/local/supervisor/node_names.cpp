#include "engine/local/supervisor/node_names.hpp"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "os/fd.hpp"
#include "os/processes.hpp"

namespace bursar {
namespace {

bool add_to_own_hosts(const RunPlan& plan) {
  if (::unshare(CLONE_NEWNS) != 0 || ::mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr) != 0) return false;
  std::string hosts;
  for (const std::string& node : plan.nodes) hosts += "127.0.0.1 " + node + '\n';
  const std::filesystem::path path = plan.layout.runs() / (plan.name() + ".hosts");
  const Fd file = open_file(path, O_WRONLY | O_CREAT | O_TRUNC);
  write_all(file.get(), hosts + read_kernel_file("/etc/hosts"));
  const bool mounted =
      ::fchmod(file.get(), 0644) == 0 && ::mount(path.c_str(), "/etc/hosts", nullptr, MS_BIND, nullptr) == 0;
  ::unlink(path.c_str());
  return mounted;
}

}  // namespace

std::vector<std::string> reachable_node_names(const RunPlan& plan) {
  if (!plan.logical_nodes || add_to_own_hosts(plan)) return plan.nodes;
  std::vector<std::string> addresses;
  for (std::size_t number = 1; number <= plan.nodes.size(); ++number) {
    addresses.push_back("127." + std::to_string(number >> 16U) + '.' + std::to_string((number >> 8U) & 255U) + '.' +
                        std::to_string(number & 255U));
  }
  return addresses;
}

}  // namespace bursar
