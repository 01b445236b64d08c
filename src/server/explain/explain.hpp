#pragma once

namespace bursar {

class Router;
class Tasks;
struct Observers;

void install_explain(Router& router, Tasks& tasks, Observers& observers);

}  // namespace bursar
