#pragma once

namespace bursar {

class Server;

// GET /v1/demand: the GPUs asked for, held and in service over a period.
void install_demand(Server& server);

}  // namespace bursar
