#pragma once

#include <boost/json/object.hpp>
#include <string>

namespace bursar {

// This process's variables, as a job gets them.
boost::json::object inherited_environment(bool for_sbatch = false);

// The same, for the runtime of the job's container.
void add_host_variables(boost::json::object& environment);

// NAME=VALUE, or NAME alone for this process's value. False if that leaves no name or no value.
bool add_variable(boost::json::object& environment, const std::string& setting);

}  // namespace bursar
