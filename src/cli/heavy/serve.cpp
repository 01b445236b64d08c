#include <stdexcept>

#include "cli/heavy/heavy.hpp"

namespace bursar {

int run_serve(const Arguments& /*arguments*/) { throw std::runtime_error("serve is not written yet"); }

}  // namespace bursar
