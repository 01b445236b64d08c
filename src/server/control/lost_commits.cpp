#include "server/control/lost_commits.hpp"

#include <algorithm>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "engine/local/run/layout.hpp"
#include "formats/numbers.hpp"
#include "formats/text.hpp"
#include "os/log.hpp"
#include "server/control/control.hpp"
#include "server/control/jobs.hpp"
#include "server/control/runs.hpp"
#include "store/backup.hpp"
#include "store/facts.hpp"

namespace bursar {
namespace {

constexpr std::int64_t kHighestLikelyId = 1'000'000'000;  // People can make files of any name there.

// It holds a folder for each user, whose entries are named for their jobs.
std::int64_t highest_id_in(const std::filesystem::path& folder) {
  std::int64_t highest = 0;
  std::error_code unreadable;
  for (const auto& user : std::filesystem::directory_iterator{folder, unreadable}) {
    for (const auto& entry : std::filesystem::directory_iterator{user.path(), unreadable}) {
      const std::int64_t id = digits_in(entry.path().stem().native()).value_or(0);
      if (id <= kHighestLikelyId) highest = std::max(highest, id);
    }
  }
  return highest;
}

bool is_ahead_of(const JobMark& mark, const Job& job) { return mark.has_ended() || mark.runs > job.runs; }

void catch_up_with(Control& control, JobId id, const JobMark& mark) {
  const Time at = std::min(std::max(mark.at, control.live_job(id)->request.submitted), control.now());
  const auto exit_code = mark.exit_code < 0 ? std::nullopt : std::optional<int>{mark.exit_code};
  control.jobs().apply(id, event::MayHaveRun{});
  if (const RunRecord* run = control.live_run(id)) {
    const bool completed = mark.job_state() == JobState::completed && mark.runs == run->number;
    control.runs().ended({.job = id,
                          .run = run->number,
                          .ending = completed ? RunEnding::exited : RunEnding::node_failed,
                          .exit_code = completed ? exit_code : std::nullopt,
                          .note = "it ended after the backup that the store was restored from"},
                         at);
  }
  if (!mark.has_ended()) return;
  control.jobs().apply(
      id,
      event::EndedUnseen{
          .state = mark.job_state(), .cause = static_cast<EndCause>(mark.detail), .exit_code = exit_code, .at = at});
}

}  // namespace

void skip_used_ids(Control& control) {
  Database& db = control.db();
  const std::int64_t next = next_job_id(db);
  std::int64_t used = control.jobs().marks().highest_id();
  if (used == 0 && (next == 1 || fact(db, kRestoredFact))) {
    const LocalLayout layout{.state = control.settings()->state};
    used = std::max(highest_id_in(layout.logs()), highest_id_in(layout.checkpoints()));
  }
  if (used < next) return;
  log_warning("the store has forgotten jobs up to {}, so ids go on from there, and every token is revoked", used);
  save_fact(db, kFirstJobIdFact, used + 1);
  drop_all_tokens(db);
}

void settle_forgotten_runs(Control& control) {
  const bool restored = fact(control.db(), kRestoredFact).has_value();
  std::vector<std::pair<JobId, JobMark>> ahead;
  std::vector<JobId> unknown;
  for (const auto& [id, job] : control.live_jobs()) {
    const JobMark mark = control.jobs().marks().find(id);
    if (!mark.exists()) control.jobs().mark(job);
    if (!job.handle.empty()) continue;  // Its engine's own queue knows what became of it.
    if (is_ahead_of(mark, job)) {
      ahead.emplace_back(id, mark);
    } else if (job.hold != Hold::restored && (mark.in_doubt() || (restored && !mark.exists()))) {
      unknown.push_back(id);
    }
  }
  for (const JobId id : unknown) control.jobs().apply(id, event::MayHaveRun{});
  for (const auto& [id, mark] : ahead) catch_up_with(control, id, mark);
  if (restored) drop_fact(control.db(), kRestoredFact);
  if (ahead.empty() && unknown.empty()) return;
  log_warning("{} may have run since the store's last commit; those not known to have ended are held",
              counted(ahead.size() + unknown.size(), "job"));
}

}  // namespace bursar
