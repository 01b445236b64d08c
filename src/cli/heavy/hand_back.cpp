#include <stdexcept>

#include "cli/heavy/heavy.hpp"

namespace bursar {

int run_hand_back(const Arguments& /*arguments*/) { throw std::runtime_error("hand-back is not written yet"); }

}  // namespace bursar
