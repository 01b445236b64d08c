#pragma once

namespace bursar {

class Router;
class Tasks;

// GET /v1/timeline: a cluster's runs, bookings and outages over a period.
void install_timeline(Router& router, Tasks& tasks);

}  // namespace bursar
