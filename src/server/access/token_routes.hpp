#pragma once

#include <memory>

#include "server/access/access_state.hpp"

namespace bursar {

void add_token_routes(Router& router, Tasks& tasks, const std::shared_ptr<AccessState>& access);

// The dashboard's way in: a link with a code, which the page exchanges for a session's token.
void add_sign_in_routes(Router& router, Tasks& tasks, const std::shared_ptr<AccessState>& access);

}  // namespace bursar
