#pragma once

// Jobs, their programs and the history of budgets are kept, so how fast one person may add to them is limited.

#include <functional>

#include "server/http/response.hpp"
#include "server/runtime/context.hpp"

namespace bursar {

// Does `work`, and counts what it stores against the caller. Throws Denied instead if they have reached their quota.
// Administrators have none.
Response within_quota(Context& context, const Caller& caller, const std::function<Response()>& work);

// The same for the whole of a route.
template <typename Answer>
auto metered(Answer answer) {
  return [answer](JobContext& context, const Request& request) {
    return within_quota(context, request.caller, [&] { return answer(context, request); });
  };
}

}  // namespace bursar
