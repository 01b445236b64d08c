#pragma once

namespace bursar {

class Server;

// GET /v1/comparison: the jobs that shadow mode has watched, replayed under bursar, beside what really happened.
void install_comparison(Server& server);

}  // namespace bursar
