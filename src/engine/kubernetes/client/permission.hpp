#pragma once

#include <string>
#include <string_view>

#include "engine/kubernetes/client/api.hpp"

namespace bursar::kube {

struct Action {
  std::string_view verb;
  std::string_view group;
  std::string_view resource;
  std::string_view subresource;
  std::string ns;
};

// Asks the cluster whether this person could do it with kubectl. bursar does nothing for them that they could not.
// The answer is ok only if they could.
Answer ask_permission(Connection& connection, const std::string& user, const Action& action);

}  // namespace bursar::kube
