#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "cli/client/client.hpp"
#include "cli/framework/command.hpp"
#include "setup/machine.hpp"

namespace bursar {

// The reason of the drain that `leave` makes. A drain outlasts its node's absence, so `join` lifts this one.
inline constexpr std::string_view kLeavingReason = "it is leaving the cluster";

void require_root();
// And apt, systemd, and no Slurm but bursar's own. Throws InputError.
void require_machine_for_slurm();

setup::Machine machine_asked_for(const Arguments& arguments);

std::filesystem::path service_state_folder();
Client service_client();  // Of the server on this machine.

// Returns once the server has the node, and Slurm has heard from it.
void wait_until_in_service(const Client& client, const setup::Machine& machine);

std::string new_join_line(Duration lifetime);
inline constexpr Duration kUsualJoinLifetime = std::chrono::hours{2};

}  // namespace bursar
