#pragma once

// In shadow mode a copy of the Scheduler makes a trial pass now and then, from the cluster as it really is. Each run
// that it would start or stop is a difference, until the engine does the same.

#include <string>
#include <vector>

namespace bursar {

class Control;
class Server;

void install_shadow(Server& server);  // With GET /v1/differences.

// For `bursar status`: how many there were in the window, and the latest few.
void append_differences(std::vector<std::string>& sentences, const Control& control);

}  // namespace bursar
