#pragma once

#include <boost/json/object.hpp>
#include <string>

namespace bursar {

// This process's variables, as a job gets them.
boost::json::object inherited_environment(bool for_sbatch = false);

// NAME=VALUE, or NAME alone for this process's value. False if that leaves no name or no value.
bool add_variable(boost::json::object& environment, const std::string& setting);

}  // namespace bursar
