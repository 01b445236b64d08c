#pragma once

namespace bursar {

class Tasks;

// Deletes an ended job's log, and its environment with it, once its engine's retention has passed.
void install_expiry(Tasks& tasks);

}  // namespace bursar
