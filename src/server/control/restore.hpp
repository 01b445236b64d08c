#pragma once

#include <memory>

#include "server/control/control.hpp"

namespace bursar {

// Builds all of the control thread's state from the store. What features write meanwhile is left uncommitted.
std::unique_ptr<Control> restore_control(const ControlParts& parts, Database& db, Clusters& clusters);

}  // namespace bursar
