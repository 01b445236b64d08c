#include "server/explain/explain.hpp"

#include "server/server.hpp"

namespace bursar {

void install_explain(Server& /*server*/) {}

}  // namespace bursar
