#pragma once

#include <functional>
#include <string_view>

namespace bursar {

class Configuration;
class ControlLoop;
class Router;
class Tasks;
struct Observers;
struct ServeOptions;
struct StoreAddress;

// The sockets, who is calling on them, and the tokens that say so. Returns the test of a token for joining.
std::function<bool(std::string_view)> install_access(Router& router, Tasks& tasks, Observers& observers,
                                                     Configuration& configuration, const ServeOptions& options,
                                                     const StoreAddress& store, const ControlLoop& loop);

}  // namespace bursar
