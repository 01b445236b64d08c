#pragma once

#include <functional>

namespace bursar {

class Configuration;
class Router;
class Tasks;
struct Observers;

void install_health(Router& router, Tasks& tasks, Observers& observers, Configuration& configuration,
                    std::function<bool()> may_act);

}  // namespace bursar
