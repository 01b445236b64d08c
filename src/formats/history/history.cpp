#include "formats/history/history.hpp"

#include <algorithm>
#include <tuple>

#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr Seconds kLongestRun = Seconds{20} * 365 * 86'400;
constexpr std::int64_t kLargestJob = 10'000'000;
constexpr Seconds kRequeueDelay = 300;  // A requeue resets Submit once the nodes are clean.

std::optional<Seconds> duration_of(const Record& record, Seconds start) {
  if (record.elapsed) return record.elapsed;
  if (record.end) return *record.end < start ? -1 : std::max<Seconds>(0, *record.end - start - record.suspended);
  return record.running ? std::optional<Seconds>{0} : std::nullopt;
}

std::optional<Seconds> start_of(const Record& record) {
  if (record.start || !record.end || !record.elapsed) return record.start;
  return *record.end - *record.elapsed - record.suspended;
}

void count_lost_time(const Record& record, LostTime& lost) {
  const auto if_sane = [](std::optional<std::int64_t> value, std::int64_t most) {
    return value && *value >= 0 && *value <= most ? std::optional{static_cast<double>(*value)} : std::nullopt;
  };
  const bool has_span = record.start && record.end;
  const auto seconds = if_sane(has_span ? duration_of(record, *record.start) : record.elapsed, kLongestRun);
  const auto gpus = if_sane(record.gpus, kLargestJob);
  if (gpus && (seconds || *gpus == 0)) {
    lost.gpu_seconds += *gpus * seconds.value_or(0);
    return;
  }
  ++lost.guessed;
  lost.gpus += gpus.value_or(0);
  lost.seconds += seconds.value_or(0);
  lost.unknown += gpus || seconds ? 0 : 1;
}

std::int32_t bounded_count(std::int64_t count) {
  return static_cast<std::int32_t>(std::clamp<std::int64_t>(count, 0, kLargestJob));
}

// Ids that are cut to the same text are told apart later, like any others that repeat.
void set_id(PastRun& run, std::string_view written, std::size_t line) {
  std::string id = all_digits(written) ? std::string{written} : clean_name(written);
  id.erase(0, id.find_first_not_of("# "));
  if (id.empty()) id = "line" + std::to_string(line);
  id.resize(std::min(id.size(), run.id.size() - 1));
  while (!is_valid_utf8(id)) id.pop_back();
  std::ranges::copy(id, run.id.begin());
}

}  // namespace

bool is_placeholder(std::string_view cell) {
  constexpr auto kPlaceholders = std::to_array<std::string_view>(
      {"", "-", "\u2013", "\u2014", "n/a", "#n/a", "none", "unknown", "null", "(null)", "nan", "nat", "invalid"});
  if (!cell.empty() && is_digit(cell.front())) return false;
  return std::ranges::any_of(kPlaceholders, [&](std::string_view word) { return same_ignoring_case(cell, word); });
}

std::string clean_name(std::string_view written) {
  const std::string_view text = trimmed(written);
  return is_placeholder(text) ? std::string{} : terminal_safe(text);
}

bool History::ByIdThenStart::operator()(const PastRun& left, const PastRun& right) const {
  if (const int order = left.name().compare(right.name()); order != 0) return order < 0;
  return std::tie(left.cluster, left.start, left.open_ended, right.duration, left.submit) <
         std::tie(right.cluster, right.start, right.open_ended, left.duration, right.submit);
}

NameId History::intern(std::string_view name) {
  if (const auto found = ids_.find(name); found != ids_.end()) return found->second;
  std::string clean = clean_name(name);
  const auto [entry, is_new] = ids_.emplace(clean, static_cast<NameId>(names_.size()));
  if (is_new) names_.push_back(std::move(clean));
  return ids_.emplace(name, entry->second).first->second;
}

double Counts::left_out_gpu_seconds() const {
  const auto runs = static_cast<double>(std::max<std::size_t>(1, jobs + later_runs));
  const double guessed =
      (lost.gpus * kept_seconds) + (lost.seconds * kept_gpus) + (static_cast<double>(lost.unknown) * kept_gpu_seconds);
  return lost.gpu_seconds + (guessed / runs);
}

void History::leave_out(LeftOut why, std::size_t line, std::string_view fault, const Record& known) {
  ++counts_.rows;
  if (why > LeftOut::never_ran) count_lost_time(known, counts_.lost);
  Tally& tally = counts_.left_out.at(static_cast<std::size_t>(why));
  if (tally.rows++ == 0) tally = {.rows = 1, .first_line = line, .first_fault = std::string{fault}};
}

void History::add(const Record& record, std::size_t line) {
  const std::optional<Seconds> known_start = start_of(record);
  const bool began_before = !known_start && !record.submit && record.end;
  const std::optional<Seconds> start = began_before ? record.end : known_start.or_else([&] { return record.submit; });
  const std::optional<Seconds> duration = start ? duration_of(record, *start) : std::nullopt;
  if (!duration || *duration < 0 || *duration > kLongestRun) {
    const char* fault = duration ? "it ends before it starts, or decades after" : "a time is missing";
    leave_out(LeftOut::no_time, line, fault, record);
    return;
  }
  if (!record.gpus || *record.gpus < 0 || *record.gpus > kLargestJob) {
    leave_out(LeftOut::no_size, line, "its size is missing, or absurd", record);
    return;
  }
  // The time that it spent on a dependency or a hold was not spent waiting for GPUs.
  const Seconds submit = record.submit.value_or(record.eligible.value_or(*start));
  const bool held = record.eligible > submit && record.eligible <= start;
  const auto is_free = [&](std::string_view queue) { return std::ranges::count(free_queues_, queue) > 0; };
  PastRun run{.submit = held ? *record.eligible : std::min(submit, *start),
              .start = *start,
              .duration = *duration,
              .time_limit = record.time_limit,
              .memory_mib = record.memory_mib,
              .user = intern(record.user),
              .account = intern(record.account),
              .cluster = intern(record.cluster),
              .gpu_type = *record.gpus > 0 ? intern(record.gpu_type) : 0,
              .gpus = bounded_count(*record.gpus),
              .nodes = bounded_count(record.nodes),
              .cpus = bounded_count(record.cpus),
              .wait_known = known_start && (record.submit || record.eligible),
              .open_ended = !record.elapsed && !record.end,
              .began_before = began_before,
              .requeued = record.requeued,
              .free = std::ranges::any_of(record.queues, is_free)};
  set_id(run, record.id, line);
  runs_.add(run);
  earliest_ = std::min(earliest_.value_or(run.submit), run.submit);
  latest_ = std::max(latest_, *start + *duration);
  ++counts_.rows;
  ++counts_.kept;
  counts_.already_running += began_before || *start < 0 ? 1 : 0;
  counts_.held += held ? 1 : 0;
  counts_.still_running += record.running ? 1 : 0;
}

bool History::resumes(const PastRun& earlier, const PastRun& run) const {
  return has_requeues && earlier.user == run.user &&
         (earlier.requeued || run.submit <= earlier.start + earlier.duration + kRequeueDelay);
}

void History::merge_runs(const std::function<void(const PastRun&)>& take_run,
                         const std::function<void(const PastRun&)>& take_job) {
  std::optional<PastRun> job;
  PastRun last;
  const auto finish_job = [&] {
    if (!job) return;
    ++counts_.jobs;
    counts_.without_wait += job->wait_known ? 0 : 1;
    job->duration = std::max<Seconds>(job->duration, 1);
    take_job(*job);
  };
  runs_.drain([&](PastRun run) {
    if (run.open_ended) run.duration = latest_ - run.start;
    if (run.began_before) {
      run.duration = run.start - earliest_.value_or(run.start);
      run.submit = run.start -= run.duration;
    }
    const bool same_id = job && run.name() == last.name();
    const bool same_job = same_id && run.cluster == last.cluster && resumes(last, run);
    // Dumps of neighbouring periods both list the jobs that span their border.
    if (same_job && run.start == last.start) {
      ++counts_.repeats;
      return;
    }
    take_run(run);
    counts_.kept_gpus += run.gpus;
    counts_.kept_seconds += static_cast<double>(run.duration);
    counts_.kept_gpu_seconds += run.gpus * static_cast<double>(run.duration);
    if (same_job) {
      ++counts_.later_runs;
      job->duration += run.duration;
    } else {
      finish_job();
      run.namesakes = same_id ? job->namesakes + 1 : 0;
      job = run;
    }
    last = run;
  });
  finish_job();
}

}  // namespace bursar::history
