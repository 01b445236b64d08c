#pragma once

namespace bursar {

class Router;
class Tasks;
struct Observers;

// The folders that jobs get as BURSAR_CHECKPOINT_DIR: says where they are, and lets their owners remove old ones.
void install_checkpoints(Router& router, Tasks& tasks, Observers& observers);

}  // namespace bursar
