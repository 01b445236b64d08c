#include "server/control/pending_cancels.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <sstream>
#include <string_view>
#include <system_error>

#include "formats/text.hpp"
#include "os/fd.hpp"
#include "os/log.hpp"
#include "server/base/denied.hpp"
#include "server/control/control.hpp"
#include "server/control/jobs.hpp"
#include "server/control/runs.hpp"

namespace bursar {
namespace {

// The file holds a line for each, as FIRST LAST NOTE, and then zeros.
constexpr std::size_t kPendingBytes = std::size_t{256} << 10U;

std::string pending_lines(const Fd& file) {
  std::string text = read_at(file.get(), 0, kPendingBytes);
  text.resize(std::min(text.size(), text.find('\0')));
  return text;
}

void overwrite(const Fd& file, std::size_t offset, std::string_view bytes) {
  ::lseek(file.get(), static_cast<off_t>(offset), SEEK_SET);
  write_all(file.get(), bytes);
}

void stop_runs_of(Control& control, JobRange jobs, const std::string& note) {
  const LiveJobs& live = control.live_jobs();
  for (auto each = live.lower_bound(jobs.first); each != live.end() && each->first <= jobs.last; ++each) {
    const Job& job = each->second;
    const RunRecord* run = control.live_run(job.id());
    if (run == nullptr) continue;
    Run cancelled = *run;
    cancelled.stop = {.at = control.now(), .reason = {.cause = StopCause::cancelled, .note = note}};
    control.engine(run->cluster)->stop(stop_order(control, job, cancelled));
  }
}

}  // namespace

void PendingCancels::add(Control& control, JobRange jobs, const std::string& note) const {
  stop_runs_of(control, jobs, note);
  const std::string ids = fmt::format("{} {} ", to_string(jobs.first), to_string(jobs.last));
  try {
    const Fd file = open_file(path_, O_RDWR | O_DSYNC | O_NOFOLLOW);
    const std::string lines = pending_lines(file);
    if (lines.starts_with(ids) || lines.contains('\n' + ids)) return;
    // Notes may take only half of the room, so that long ones keep nobody's cancellation out.
    const std::string line = ids + (lines.size() < kPendingBytes / 2 && !note.contains('\n') ? note : "") + '\n';
    if (lines.size() + line.size() > kPendingBytes) throw std::system_error{ENOSPC, std::generic_category()};
    overwrite(file, lines.size(), line);
  } catch (const std::system_error& error) {
    throw Denied{
        Denial::unavailable,
        fmt::format(
            "what ran was told to stop, but the cancellation cannot be kept ({}); repeat it once the store is mended",
            error.what())};
  }
}

void PendingCancels::apply(Control& control) const {
  std::shared_ptr<Fd> file;
  try {
    file = std::make_shared<Fd>(open_file(path_, O_RDWR | O_CREAT | O_DSYNC | O_NOFOLLOW));
    if (const int error = ::posix_fallocate(file->get(), 0, kPendingBytes))
      throw std::system_error{error, std::generic_category(), path_};
  } catch (const std::system_error& error) {
    log_warning("no room is set aside for cancelling jobs while the disk is full: {}", error.what());
    return;
  }
  const std::string text = pending_lines(*file);
  if (text.empty()) return;
  std::istringstream lines{text};
  std::string note;
  for (std::int64_t first = 0, last = 0; lines >> first >> last && lines.ignore() && std::getline(lines, note);) {
    control.jobs().cancel({JobId{first}, JobId{last}}, valid_utf8(note));
  }
  control.after_commit([file, size = text.size()] { overwrite(*file, 0, std::string(size, '\0')); });
}

}  // namespace bursar
