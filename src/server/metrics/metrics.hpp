#pragma once

namespace bursar {

class Server;

void install_metrics(Server& server);

}  // namespace bursar
