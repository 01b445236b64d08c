#pragma once

#include <boost/json/object.hpp>
#include <filesystem>

#include "store/open.hpp"
#include "store/verification.hpp"

namespace bursar {

class Router;
class Tasks;

// GET /v1/store/verification and /v1/store/backup, for administrators.
void install_store_routes(Router& router, Tasks& tasks, const StoreAddress& store, const std::filesystem::path& state);

boost::json::object verification_json(const Verification& verification);

}  // namespace bursar
