#pragma once

#include <boost/json/object.hpp>

#include "cli/client/client.hpp"

namespace bursar {

// Whether it has an image and goes to Kubernetes, where it has none of this machine's folders or variables.
bool runs_in_pod(const Client& client, const boost::json::object& body);

// Throws InputError for a job that would run on this machine, and fail for want of its folder or its output's.
void require_job_folders(const Client& client, const boost::json::object& body);

}  // namespace bursar
