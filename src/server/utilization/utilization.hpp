#pragma once

namespace bursar {

class Configuration;
class Router;
class Tasks;
struct Observers;

void install_utilization(Router& router, Tasks& tasks, Observers& observers, Configuration& configuration);

}  // namespace bursar
