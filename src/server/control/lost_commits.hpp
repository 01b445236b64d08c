#pragma once

// A store may have lost its latest commits: it was restored from a backup, or its log was cut. The state folder's
// job marks then know more than it does.

namespace bursar {

class Control;

// Before the jobs are loaded: a new job must not inherit the log and checkpoints of a forgotten one.
void skip_used_ids(Control& control);

// After that: no job may run beside itself, or again by itself.
void settle_forgotten_runs(Control& control);

}  // namespace bursar
