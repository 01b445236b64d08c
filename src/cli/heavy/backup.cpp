#include <stdexcept>

#include "cli/heavy/heavy.hpp"

namespace bursar {

int run_backup(const Arguments& /*arguments*/) { throw std::runtime_error("backup is not written yet"); }

}  // namespace bursar
