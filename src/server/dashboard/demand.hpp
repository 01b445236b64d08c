#pragma once

namespace bursar {

class Router;
class Tasks;
struct Observers;

// GET /v1/demand: the GPUs asked for, held and in service over a period.
void install_demand(Router& router, Tasks& tasks, Observers& observers);

}  // namespace bursar
