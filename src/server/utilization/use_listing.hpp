#pragma once

namespace bursar {

class Sampler;
class Server;

// GET /v1/utilization
void add_use_listing(Server& server, const Sampler& sampler);

}  // namespace bursar
