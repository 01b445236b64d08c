#pragma once

#include <boost/json/object.hpp>

#include "store/verification.hpp"

namespace bursar {

class Server;

// GET /v1/store/verification and /v1/store/backup, for administrators.
void install_store_routes(Server& server);

boost::json::object verification_json(const Verification& verification);

}  // namespace bursar
