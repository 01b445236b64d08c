#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "engine/kubernetes/client/api.hpp"
#include "engine/kubernetes/objects/field.hpp"

namespace bursar::kube {

// Called on the watching thread. An object lasts only for its call.
struct Follower {
  std::function<void()> list_began;
  std::function<void(Field object)> listed;
  std::function<void()> list_ended;
  std::function<void(Field object, bool deleted)> changed;
  std::function<void(const std::string& problem)> out_of_touch;  // Until the next list ends.
};

// Lists a kind's objects in pages and then watches them, listing again whenever it may have missed a change. An
// optional kind reads as an empty list for as long as discovery does not show it. Returns when the connection is
// stopped.
void follow(Connection& connection, const Kind& kind, std::string_view field_selector, const Follower& follower);

}  // namespace bursar::kube
