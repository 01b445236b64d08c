#include <stdexcept>

#include "cli/heavy/heavy.hpp"

namespace bursar {

int run_doctor(const Arguments& /*arguments*/) { throw std::runtime_error("doctor is not written yet"); }

}  // namespace bursar
