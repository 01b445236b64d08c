// Which of the waiting jobs may start, and where. One job's hold can depend on the others, so they are taken together.

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "engine/slurm/run_partition.hpp"
#include "engine/slurm/tracker.hpp"

namespace bursar {
namespace {

constexpr Duration kHandoverTime = std::chrono::seconds{10};  // From a victim's end to its successor's launch, at most.
constexpr Duration kLongestForbidden = std::chrono::hours{1};
constexpr std::size_t kMostAssociationsAtOnce = 4;

std::string likeness_of(const JobRow& row) {
  return fmt::format("{} {} {} {} {} {} {}", row.uid, row.account, row.qos, row.partition, row.licenses,
                     total_gpus(row.demand, std::max(1, row.demand.least_nodes)),
                     row.own_time_limit().value_or(Duration{}).count());
}

}  // namespace

struct SlurmTracker::Waiting {
  const std::string* handle = nullptr;
  Tracked* job = nullptr;
  JobSeen seen;
  bool shown_by_slurm = false;  // squeue has its hold already.
  int load = 0;                 // Its owner's GPUs, with it and their jobs before it.

  [[nodiscard]] bool is_free() const { return seen.min_runtime == Duration::zero(); }
};

void SlurmTracker::report_waiting(const std::vector<std::string>& handles, SlurmTurn& turn) {
  LimitLedger ledger{snapshot_, settings_.partitions};
  const bool all_together = !settings_.shadow && ledger.is_shared();
  std::vector<Waiting> waiting;
  for (const std::string& handle : handles) {
    Tracked& job = jobs_.at(handle);
    const JobRow& row = *job.row;
    if (row.phase != JobPhase::pending || job.run || job.discarded || (!row.fresh && !all_together)) continue;
    if (job.displaced_since && !job.live) continue;
    Waiting& each = waiting.emplace_back(Waiting{.handle = &handle, .job = &job, .seen = describe(handle, job)});
    // The server has a job back in its queue as soon as its run ends, and the holds of a requeue are about to be
    // lifted.
    if (!job.displaced_since) each.seen.held = hold_on(row, snapshot_.taken);
    if (each.seen.held.empty()) each.seen.held = array_hold(row);
    each.shown_by_slurm = !each.seen.held.empty() && each.seen.held != mistake_in_comment(row);
  }
  if (!settings_.shadow) apply_site_rules(waiting, ledger, turn);
  for (Waiting& each : waiting) report(*each.job, std::move(each.seen), each.shown_by_slurm, turn);
}

// Slurm would leave a task over its array's limit pending on the nodes that it was given.
std::string SlurmTracker::array_hold(const JobRow& row) {
  if (row.tasks.empty()) return {};
  ArrayRoom& room = arrays_[row.array_id];
  return room.limit > 0 && ++room.taken > room.limit ? fmt::format("its array runs {} at a time", room.limit) : "";
}

void SlurmTracker::apply_site_rules(std::vector<Waiting>& waiting, LimitLedger& ledger, SlurmTurn& turn) {
  std::erase_if(forbidden_, [&](const auto& each) {
    return each.second.revision != snapshot_.revision || now_ - each.second.since >= kLongestForbidden;
  });
  std::vector<Waiting*> eligible;
  for (Waiting& each : waiting) {
    if (each.seen.held.empty() && !each.job->refused && each.seen.refusal.empty()) eligible.push_back(&each);
  }
  if (ledger.is_shared()) order_for_limits(eligible, count_running(ledger));

  NodeDomains domains{snapshot_, watched_nodes_, reserved_, reader_, node_names_};
  SlurmCommands additions;
  for (Waiting* each : eligible) {
    Tracked& job = *each->job;
    const JobRow& row = *job.row;
    const JobSize size = reader_.size_of(row, each->seen);
    std::string hold = choose_queues(job, size, ledger, additions);
    if (hold.empty()) hold = forbidden_hold(row);
    if (hold.empty())
      hold = domains.narrow(each->seen, row, job.queues, job.reported ? job.reported->allowed_nodes : nullptr);
    if (hold.empty()) ledger.take(row, size, job.queues);
    each->seen.held = std::move(hold);
  }
  if (associations_pacer_.allows(additions, now_)) append(turn.commands, additions);
  if (!additions.empty()) turn.wake = std::min(turn.wake, associations_pacer_.next());
}

// Returns why the first is barred to it, if they all are.
std::string SlurmTracker::choose_queues(Tracked& job, const JobSize& size, LimitLedger& ledger,
                                        SlurmCommands& additions) const {
  const JobRow& row = *job.row;
  std::string first_refusal;
  job.queues.clear();
  for (std::string& queue : settings_.partitions.queues_in(row.partition)) {
    std::string refusal = closed_.contains(queue) ? closed_.at(queue) : ledger.refusal(row, size, queue);
    if (refusal.empty()) refusal = association_hold(row, queue, additions);
    if (refusal.empty()) job.queues.push_back(std::move(queue));
    if (first_refusal.empty()) first_refusal = std::move(refusal);
  }
  return job.queues.empty() ? first_refusal : "";
}

// Returns the GPUs that each user holds.
std::map<uid_t, int> SlurmTracker::count_running(LimitLedger& ledger) {
  std::map<uid_t, int> held;
  const auto count = [&](const JobRow& row, const std::vector<std::string>& partitions) {
    const JobSize size = reader_.size_of(row, reader_.describe(row));
    ledger.take(row, size, partitions);
    held[row.uid] += size.nodes * size.each.gpus;
  };
  for (const JobRow& row : snapshot_.jobs) {
    if (row.holds_nodes()) count(row, {row.partition});
  }
  for (const auto& [handle, job] : jobs_) {
    if (!job.run) continue;
    if (job.run->stop) last_stop_ = now_;
    if (job.row->phase == JobPhase::pending) count(*job.row, settings_.partitions.queues_in(job.row->partition));
  }
  return held;
}

// Where a limit has room for only some, the server hears of only those as eligible, or it could stop runs for them all.
// They are chosen much as it would: funded jobs first, people in turn, and a person's own by priority and size. A job
// that has a booking, or that runs may be stopping for, keeps its place. One that the server holds gets what is left.
void SlurmTracker::order_for_limits(std::vector<Waiting*>& eligible, std::map<uid_t, int> held) const {
  const auto gpus = [](const Waiting* each) { return each->seen.nodes * each->seen.each.gpus; };
  std::ranges::stable_sort(eligible, {}, [&](const Waiting* each) {
    return std::tuple{each->job->held_by_server, each->is_free(), -std::int64_t{each->seen.priority}, gpus(each)};
  });
  for (Waiting* each : eligible) each->load = held[each->job->row->uid] += std::max(1, gpus(each));

  const bool handing_over = last_stop_ && now_ - *last_stop_ < kHandoverTime;
  std::ranges::stable_sort(eligible, {}, [&](const Waiting* each) {
    const Tracked& job = *each->job;
    const bool was_eligible = job.reported && job.reported->held.empty();
    const bool keeps_place = was_eligible && !each->is_free() && (job.booked || handing_over);
    return std::tuple{job.held_by_server, !keeps_place, each->is_free(), each->load};
  });
}

std::string SlurmTracker::association_hold(const JobRow& row, const std::string& queue,
                                           SlurmCommands& additions) const {
  const PartitionPair& pair = *settings_.partitions.find(queue);
  auto command = add_association(snapshot_, row, pair);
  if (!command) return {};
  if (additions.size() < kMostAssociationsAtOnce && std::ranges::count(additions, *command) == 0) {
    additions.push_back(std::move(*command));
  }
  return fmt::format("its association names partition {}, so bursar is adding one for {}", pair.queue, pair.run);
}

void SlurmTracker::forbid(const JobRow& row, std::string reason) {
  forbidden_[likeness_of(row)] = {
      .reason = std::move(reason), .since = now_, .revision = snapshot_.revision, .beside = running_beside(row)};
}

// Slurm has limits that bursar does not work out. Jobs like one that met such a limit are tried again only when it may
// have lifted.
std::string SlurmTracker::forbidden_hold(const JobRow& row) {
  const auto found = forbidden_.empty() ? forbidden_.end() : forbidden_.find(likeness_of(row));
  if (found == forbidden_.end()) return {};
  Forbidden& was = found->second;
  if (std::exchange(was.checked, now_) != now_ && !std::ranges::includes(running_beside(row), was.beside)) {
    forbidden_.erase(found);
    return {};
  }
  return fmt::format("Slurm would not start it ({})", was.reason);
}

// The running jobs that may be using up a limit of this one's.
std::set<std::string> SlurmTracker::running_beside(const JobRow& job) const {
  std::set<std::string> ids;
  for (const JobRow& row : snapshot_.jobs) {
    const bool related = row.uid == job.uid || (!row.account.empty() && row.account == job.account) ||
                         (!row.licenses.empty() && !job.licenses.empty());
    if (row.holds_nodes() && related) ids.insert(row.id);
  }
  return ids;
}

}  // namespace bursar
