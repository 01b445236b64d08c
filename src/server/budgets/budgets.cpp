#include "server/budgets/budgets.hpp"

#include "server/server.hpp"

namespace bursar {

void install_budgets(Server& /*server*/) {}

}  // namespace bursar
