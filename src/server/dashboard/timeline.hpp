#pragma once

namespace bursar {

class Server;

// GET /v1/timeline: a cluster's runs, bookings and outages over a period.
void install_timeline(Server& server);

}  // namespace bursar
