#pragma once

#include <map>

#include "server/jobs/job.hpp"
#include "server/saves/folder_reader.hpp"

namespace bursar {

class JobContext;
class Tasks;

// Follows when each live run saves, and finds out what each interrupted one kept. For the control thread.
class SaveTracker {
 public:
  explicit SaveTracker(Tasks& tasks) : tasks_{tasks} {}

  void forget_all();
  void follow(JobContext& context, const JobEvent& event);
  void tick(JobContext& context);
  void stop() { reader_.stop(); }

  void job_says_saved(JobContext& context, const Job& job);
  [[nodiscard]] std::map<int, RunSaves> saves_of(const JobContext& context, JobId job) const;

 private:
  struct Watched {
    int run = 0;
    CheckpointFolders where;
    RunSaves saves;
    std::optional<bool> on_signal;  // Whether the job saved on the last stop signal of which that is known.
  };

  Watched& watch(JobContext& context, const Job& job);
  static void record(JobContext& context, JobId job, Watched& watched, Save save);
  static void tell_scheduler(JobContext& context, JobId job, const Watched& watched);
  void end_run(JobContext& context, const JobEvent& event);
  void read_ended_before_restart(JobContext& context);
  void read_while_running(JobContext& context, const RunRecord& run);
  void read_after_end(JobContext& context, const Job& job, const Run& run, const StopReport& report);
  FolderReader::Request request_for(const Run& run, CheckpointFolders where,
                                    std::function<void(JobContext&, const FolderReading&)> take);

  Tasks& tasks_;
  std::map<JobId, Watched> watched_;
  bool loaded_ = false;
  Time next_round_;
  FolderReader reader_;
};

}  // namespace bursar
