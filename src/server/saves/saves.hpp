#pragma once

namespace bursar {

class Router;
class Tasks;
struct Observers;

// When jobs save, and so what a preemption costs them.
void install_saves(Router& router, Tasks& tasks, Observers& observers);

}  // namespace bursar
