#pragma once

namespace bursar {

class Router;
class Sampler;
class Tasks;

// GET /v1/utilization
void add_use_listing(Router& router, Tasks& tasks, const Sampler& sampler);

}  // namespace bursar
