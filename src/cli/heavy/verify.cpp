#include <stdexcept>

#include "cli/heavy/heavy.hpp"

namespace bursar {

int run_verify(const Arguments& /*arguments*/) { throw std::runtime_error("verify is not written yet"); }

}  // namespace bursar
