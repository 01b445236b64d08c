#pragma once

// Slurm's configuration. Only the first machine has it, and every other slurmd fetches it from slurmctld.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "setup/machine.hpp"
#include "setup/system.hpp"

namespace bursar::setup {

struct FirstMachine {
  std::string name;
  std::string address;
};

// Empty unless `bursar cluster init` has run here.
std::optional<FirstMachine> first_machine();

// With the machine listed. slurm.conf and cgroup.conf are the operator's once they exist, but for the address.
std::vector<File> files_of_first_machine(const Machine& machine);

// On the first machine: nodes.conf and gres.conf as they would be with this one added or changed.
std::vector<File> files_listing(const Machine& machine);
// And nodes.conf after it has left. Its name stays, since Slurm fails the jobs that name a node which it does not have.
File file_without(std::string_view node);

struct Listing {
  std::string address;
  bool has_left = false;
};
std::optional<Listing> listing_of(std::string_view node);

// For the distribution's slurmd.service. The address is empty on the first machine.
File slurmd_drop_in(const Machine& machine, std::string_view first_address);

// A file or a setting that shows a Slurm which someone else set up here.
std::optional<std::string> foreign_slurm();

}  // namespace bursar::setup
