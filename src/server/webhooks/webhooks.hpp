#pragma once

namespace bursar {

class Server;

void install_webhooks(Server& server);

}  // namespace bursar
