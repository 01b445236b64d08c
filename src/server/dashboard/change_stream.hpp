#pragma once

namespace bursar {

class Router;
struct Observers;

// GET /v1/events: server-sent events that say only that something has changed, so no role can learn too much.
void install_change_stream(Router& router, Observers& observers);

}  // namespace bursar
