#pragma once

namespace bursar {

class Server;

void install_explain(Server& server);

}  // namespace bursar
