#pragma once

#include <sys/types.h>

#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <thread>
#include <vector>

#include "server/saves/run_saves.hpp"

namespace bursar {

// Where a job saves.
struct CheckpointFolders {
  uid_t owner = 0;
  std::string named;                    // By its owner.
  std::vector<std::string> own;         // Where its BURSAR_CHECKPOINT_DIR may be.
  std::string state_folder;             // The server's, which may lie under the named one.
  std::vector<std::string> outputs;     // The last names of the files that it prints to,
  std::vector<std::string> unfinished;  // and of those that it had open when it was killed.
};

// Finds the newest save in them since a time, with no more than their owner's rights. Times are the wall clock's.
// A file of its own folder is named as in "$BURSAR_CHECKPOINT_DIR/state".
FolderReading read_folders(const CheckpointFolders& where, Time since, const std::stop_token& stop = {});

// Does that on a thread of its own, since a file server may be slow or away.
class FolderReader {
 public:
  struct Request {
    CheckpointFolders where;
    Time since;
    std::function<void(FolderReading)> done;  // On the reader's thread.
  };

  void read_now(Request request);
  void read_at_leisure(Request request);  // These take at most a tenth of its time.
  [[nodiscard]] bool idle() const;
  void stop() { thread_ = {}; }

 private:
  void serve(const std::stop_token& stop);

  mutable std::mutex mutex_;
  std::condition_variable_any wake_;
  std::deque<Request> urgent_;
  std::deque<Request> routine_;
  std::jthread thread_{[this](const std::stop_token& stop) { serve(stop); }};
};

}  // namespace bursar
