#include "server/saves/folder_reader.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <utility>

#include "formats/text.hpp"
#include "os/run_program.hpp"

namespace bursar {
namespace {

constexpr Duration kLongestReading = std::chrono::seconds{20};
constexpr int kRestPerReading = 9;

// Written all the time beside checkpoints, or not yet a checkpoint.
constexpr auto kOtherFiles =
    std::to_array<const char*>({"*.log", "*.out", "*.err", "*.tmp", "*.lock", "*.pyc", "events.out.tfevents*",
                                "metrics.*", "log*.txt", "*log.txt", "config.*", "args.*", "*.yaml"});
constexpr auto kOtherFolders = std::to_array<const char*>({".*", "wandb", "*.tmp", "*.orbax-checkpoint-tmp*"});
constexpr std::string_view kUnfinishedMark = "checkpoint-is-incomplete.txt";  // Of Hugging Face's Trainer.

std::vector<std::string> find_command(const std::vector<std::string>& folders, const std::string& state_folder,
                                      Time since) {
  std::vector<std::string> command{"find", "-H"};
  command.insert(command.end(), folders.begin(), folders.end());
  command.insert(command.end(), {"-ignore_readdir_race", "-mindepth", "1"});
  command.insert(command.end(), {"-type", "d", "-path", state_folder, "-prune", "-o"});
  for (const char* name : kOtherFolders) command.insert(command.end(), {"-type", "d", "-name", name, "-prune", "-o"});
  for (const char* name : kOtherFiles) command.insert(command.end(), {"!", "-name", name});
  const auto milliseconds = since.time_since_epoch().count();
  command.insert(command.end(),
                 {"-type", "f", "-newermt", fmt::format("@{}.{:03}", milliseconds / 1000, milliseconds % 1000),
                  "-printf", "%T@ %p\\0"});
  return command;
}

std::vector<Save> files_in(std::string_view listing) {
  std::vector<Save> files;
  for (const std::string_view entry : split(listing, '\0')) {
    double seconds = 0;
    const auto [rest, failure] = std::from_chars(entry.begin(), entry.end(), seconds);
    if (failure != std::errc{} || rest == entry.end()) continue;
    files.push_back({.at = Time{std::chrono::duration_cast<Duration>(std::chrono::duration<double>{seconds})},
                     .file = std::filesystem::path{rest + 1, entry.end()}.lexically_normal()});
  }
  return files;
}

std::string shown_name(const std::string& file, const std::vector<std::string>& own_folders) {
  for (const std::string& own : own_folders) {
    if (file.starts_with(own + '/')) return "$BURSAR_CHECKPOINT_DIR" + file.substr(own.size());
  }
  return file;
}

// A folder that the job has not made yet holds no save. Any other complaint hides part of one.
bool saw_everything(const ProgramResult& result) {
  const auto is_harmless = [](std::string_view line) {
    return line.empty() || line.ends_with("No such file or directory");
  };
  return result.ok() ||
         (result.exit_code == 1 && !result.timed_out && std::ranges::all_of(split(result.error, '\n'), is_harmless));
}

}  // namespace

FolderReading read_folders(const CheckpointFolders& where, Time since, const std::stop_token& stop) {
  std::vector<std::string> folders = where.own;
  if (!where.named.empty()) folders.push_back(std::filesystem::path{where.named}.lexically_normal());
  if (folders.empty()) return {};
  Invocation find{.command = find_command(folders, where.state_folder, since),
                  .environment = std::vector<std::string>{"LC_ALL=C"},
                  .directory = "/",
                  .timeout = kLongestReading,
                  .output_limit = std::size_t{64} << 20U,
                  .cancel = stop};
  if (where.owner != ::geteuid()) {
    const std::optional<UnixUser> owner = user_with_uid(where.owner);
    if (!owner) return {.readable = false};
    find.as = credentials_of(owner->uid, owner->gid);
  }
  const ProgramResult result = run_program(find);
  const std::vector<Save> files = files_in(result.output);

  std::vector<std::string> unfinished;
  for (const Save& each : files) {
    if (each.file.ends_with(kUnfinishedMark)) unfinished.push_back(each.file.substr(0, each.file.rfind('/') + 1));
  }
  FolderReading reading;
  for (const Save& each : files) {
    if (reading.newest && each.at <= reading.newest->at) continue;
    const auto holds_it = [&](const std::string& folder) { return each.file.starts_with(folder); };
    const bool is_output = std::ranges::count(where.outputs, std::filesystem::path{each.file}.filename().native()) > 0;
    if (is_output || std::ranges::any_of(unfinished, holds_it)) continue;
    reading.newest = Save{.at = each.at, .file = valid_utf8(shown_name(each.file, where.own))};
    reading.cut_off = std::ranges::count(where.unfinished, std::filesystem::path{each.file}.filename().native()) > 0;
  }
  reading.readable = reading.newest || saw_everything(result);
  return reading;
}

void FolderReader::read_now(Request request) {
  const std::scoped_lock lock{mutex_};
  urgent_.push_back(std::move(request));
  wake_.notify_one();
}

void FolderReader::read_at_leisure(Request request) {
  const std::scoped_lock lock{mutex_};
  routine_.push_back(std::move(request));
  wake_.notify_one();
}

bool FolderReader::idle() const {
  const std::scoped_lock lock{mutex_};
  return routine_.empty();
}

void FolderReader::serve(const std::stop_token& stop) {
  using std::chrono::steady_clock;
  steady_clock::time_point rested;
  std::unique_lock lock{mutex_};
  while (wake_.wait(lock, stop, [this] { return !urgent_.empty() || !routine_.empty(); })) {
    const bool urgent = wake_.wait_until(lock, stop, rested, [this] { return !urgent_.empty(); });
    std::deque<Request>& queue = urgent ? urgent_ : routine_;
    const Request request = std::move(queue.front());
    queue.pop_front();
    lock.unlock();
    const auto began = steady_clock::now();
    FolderReading reading = read_folders(request.where, request.since, stop);
    if (stop.stop_requested()) return;
    request.done(std::move(reading));
    if (!urgent) rested = steady_clock::now() + (steady_clock::now() - began) * kRestPerReading;
    lock.lock();
  }
}

}  // namespace bursar
