#include "core/policy/start.hpp"

#include "core/policy/claims.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/node_range.hpp"

namespace bursar::core {

bool is_in_time(const Cluster& cluster, const LiveJob& job, const Placement& room) {
  const LiveReservation* own = cluster.find_reservation(job.shape.reservation);
  const Time by = cluster.clear_by(room);
  if (own != nullptr) return by < own->terms.end;
  return by < kNever && by <= job.booked_by.value_or(job.booked_elsewhere.value_or(kNever));
}

StopReason stop_reason(const Cluster& cluster, const LiveJob& job, const LiveJob& run, bool through_lane) {
  if (run.funded && job.shape.reservation) return {StopCause::reservation, job.request.id, {}, job.shape.reservation};
  const auto right = through_lane ? StopCause::debug_job : outranks(cluster, job, run).value_or(StopCause::booking);
  return {run.funded ? right : StopCause::funded_job, job.request.id, standings_of(cluster, job.account, run.account)};
}

void take_room(Cluster& cluster, const LiveJob& job, Placement room) {
  std::vector<StopReason> reasons;
  for (const JobIndex run : room.victims)
    reasons.push_back(stop_reason(cluster, job, cluster.job(run), room.through_lane));
  cluster.take_room(job.index, std::move(room), std::move(reasons));
}

void start(Cluster& cluster, const LiveJob& job, Placement room, std::optional<Time> by) {
  if (job.request.most_nodes() > job.shape.nodes) room = grow(cluster, job, room, by);
  Charge harm = 0;
  for (const JobIndex run : room.victims)
    harm += room.through_lane ? 0 : harm_of_stop(cluster, job, room.nodes, cluster.job(run));
  cluster.add_harm(job.account, harm);
  take_room(cluster, job, std::move(room));
}

}  // namespace bursar::core
