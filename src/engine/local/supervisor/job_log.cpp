#include "engine/local/supervisor/job_log.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>

#include "os/error.hpp"

namespace bursar {

void write_or_drop(const Fd& file, std::string_view bytes) noexcept {
  while (file && !bytes.empty()) {
    const ssize_t written = ::write(file.get(), bytes.data(), bytes.size());
    if (written <= 0) return;
    bytes.remove_prefix(static_cast<std::size_t>(written));
  }
}

JobLog::JobLog(const std::filesystem::path& path, std::uint64_t limit, bool first_run)
    : file_{open_file(path, O_RDWR | O_CREAT | O_APPEND | O_NOFOLLOW | (first_run ? O_TRUNC : 0))},
      size_{static_cast<std::uint64_t>(or_throw(::lseek(file_.get(), 0, SEEK_END), path.native()))},
      limit_{limit},
      tail_limit_{std::min<std::uint64_t>(limit / 8, 65536)} {}

void JobLog::append(std::string_view bytes) {
  const std::uint64_t head_limit = limit_ - tail_limit_;
  const std::string_view fitting = bytes.substr(0, head_limit - std::min(size_, head_limit));
  write_or_drop(file_, fitting);
  size_ += fitting.size();
  bytes.remove_prefix(fitting.size());
  if (bytes.empty()) return;

  if (past_limit_ == 0) {
    write_or_drop(file_, "\nbursar: the log has reached its limit of " + std::to_string(limit_) +
                             " bytes; the last of this run's output follows when it ends\n");
  }
  past_limit_ += bytes.size();
  tail_ += bytes;
  tail_.erase(0, tail_.size() - std::min(tail_.size(), tail_limit_));
}

void JobLog::finish() {
  if (past_limit_ > tail_.size()) {
    write_or_drop(file_, "bursar: " + std::to_string(past_limit_ - tail_.size()) + " bytes were left out\n");
  }
  write_or_drop(file_, tail_);
  ::futimens(file_.get(), nullptr);  // It is kept for a time from now, however long the job was silent.
}

std::string JobLog::last(std::size_t count) const {
  return read_at(file_.get(), size_ - std::min<std::uint64_t>(size_, count), count);
}

}  // namespace bursar
