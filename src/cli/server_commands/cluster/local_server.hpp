#pragma once

// A server with the local engine that was here before the cluster.

#include "cli/server_commands/cluster/steps.hpp"

namespace bursar {

// Stops the service, or throws InputError if a job would be lost by that or another server holds its state folder.
void stop_local_service(Steps& steps);

// Copies the store of a person's own server to the service's state folder, unless that has one already.
void take_over_store(Steps& steps, const Arguments& arguments);

}  // namespace bursar
