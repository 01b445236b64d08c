#pragma once

namespace bursar {

class Configuration;
class Router;
class Tasks;
struct Observers;

// Tells people of their jobs, by mail and by webhook.
void install_notifications(Router& router, Tasks& tasks, Observers& observers, Configuration& configuration);

}  // namespace bursar
