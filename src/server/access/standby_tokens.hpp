#pragma once

#include <memory>

namespace bursar {

class Server;
struct AccessState;

// Has a standby follow the tokens that the leader makes and revokes, so that Prometheus can scrape it too.
void follow_tokens_on_standby(Server& server, const std::shared_ptr<AccessState>& access);

}  // namespace bursar
