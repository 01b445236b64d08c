#pragma once

#include <functional>
#include <string_view>

namespace bursar {

class Router;
class Tasks;

// The routes behind `bursar cluster join` and `leave`. They refuse, unless `bursar cluster init` set up this machine.
void install_membership(Router& router, Tasks& tasks, std::function<bool(std::string_view)> is_join_token);

}  // namespace bursar
