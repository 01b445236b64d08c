#pragma once

// In shadow mode a copy of the Scheduler makes a trial pass now and then, from the cluster as it really is. Each run
// that it would start or stop is a difference, until the engine does the same.

#include <string>
#include <vector>

namespace bursar {

class Context;
class Router;
class Tasks;
struct Observers;

void install_shadow(Router& router, Tasks& tasks, Observers& observers, bool any_shadow);  // With GET /v1/differences.

// For `bursar status`: how many there were in the window, and the latest few.
void append_differences(std::vector<std::string>& sentences, const Context& context);

}  // namespace bursar
