#include "engine/local/log_retention.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <set>
#include <vector>

#include "engine/local/run/fields.hpp"

namespace bursar {
namespace {

std::vector<std::filesystem::path> entries_of(const std::filesystem::path& folder) {
  std::vector<std::filesystem::path> paths;
  std::error_code ignored;
  for (std::filesystem::directory_iterator entry{folder, ignored}, end; entry != end; entry.increment(ignored)) {
    paths.push_back(entry->path());
  }
  return paths;
}

std::int64_t job_named_by(const std::filesystem::path& file) {
  return Fields::leading_number(file.filename().native());
}

bool changed_before(const std::filesystem::path& file, std::chrono::system_clock::time_point limit) {
  struct stat status{};
  return ::lstat(file.c_str(), &status) == 0 && std::chrono::system_clock::from_time_t(status.st_mtime + 1) < limit;
}

}  // namespace

// A user controls only the last part of these paths, and neither lstat nor unlink follows a link there.
void delete_old_logs(const LocalLayout& layout, Duration retention, const std::stop_token& stop) {
  const auto limit = std::chrono::system_clock::now() - retention;
  std::set<std::int64_t> running;
  for (const auto& file : entries_of(layout.runs())) running.insert(job_named_by(file));
  for (const auto& user_folder : entries_of(layout.logs())) {
    for (std::filesystem::path file : entries_of(user_folder)) {
      if (stop.stop_requested()) return;
      if (file.extension() != ".log" || running.contains(job_named_by(file)) || !changed_before(file, limit)) continue;
      for (const char* extension : {".script", ".history", ".folder", ".steps", ".log"}) {
        ::unlink(file.replace_extension(extension).c_str());
      }
    }
  }
}

}  // namespace bursar
