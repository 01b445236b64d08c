#pragma once

namespace bursar {

class Router;
class Tasks;
struct Observers;

// GET /v1/comparison: the jobs that shadow mode has watched, replayed under bursar, beside what really happened.
void install_comparison(Router& router, Tasks& tasks, Observers& observers);

}  // namespace bursar
