#pragma once

namespace bursar {

class ControlLoop;
class Router;
class Tasks;
struct Observers;

void install_explain(Router& router, Tasks& tasks, Observers& observers, const ControlLoop& loop);

}  // namespace bursar
