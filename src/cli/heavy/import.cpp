#include <stdexcept>

#include "cli/heavy/heavy.hpp"

namespace bursar {

int run_import(const Arguments& /*arguments*/) { throw std::runtime_error("import is not written yet"); }

}  // namespace bursar
