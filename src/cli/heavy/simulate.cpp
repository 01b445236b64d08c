#include <stdexcept>

#include "cli/heavy/heavy.hpp"

namespace bursar {

int run_simulate(const Arguments& /*arguments*/) { throw std::runtime_error("simulate is not written yet"); }

}  // namespace bursar
