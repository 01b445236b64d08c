#include "core/policy/reserved_room.hpp"

#include <fmt/format.h>

namespace bursar::core {

std::optional<std::string> misfit_in_reservation(const Cluster& cluster, const JobRequest& job) {
  const LiveReservation* reservation = cluster.find_reservation(job.reservation);
  if (reservation == nullptr) return std::nullopt;
  const ReservationStatus has = cluster.status_of(*reservation);
  const auto type = cluster.nodes().find_type(job.gpu_type);
  if (!type || (*type > kMixedTypes && *type != reservation->gpu_type))
    return "the reservation is of another type of GPU; leave the type out";
  if (job.nodes > has.nodes_wanted || job.each.gpus > has.each.gpus || job.gpus() > has.terms.gpus) {
    return fmt::format("the reservation is {} × {} GPUs; ask for no more nodes than that, and no more GPUs on each",
                       has.nodes_wanted, has.each.gpus);
  }
  const auto exceeds = [](int asked, int most) { return most > 0 && asked > most; };
  if (exceeds(job.each.millicpus, has.each.millicpus) || exceeds(job.each.memory_mib, has.each.memory_mib)) {
    return fmt::format("the reservation has {:g} CPUs and {} MiB of memory on each node; ask for no more",
                       has.each.millicpus / 1000.0, has.each.memory_mib);
  }
  return std::nullopt;
}

// A pod with no GPU, such as a launcher, may be on any other node that is not needed before the end.
bool is_open_in(const LiveReservation& own, const Ask& ask, const Node& node) {
  const bool is_spare = node.spans.empty() || node.spans.front().begin >= own.terms.end + ask.job.shape.grace;
  return Cluster::is_open_for(node, own.terms.id) || (ask.role != nullptr && ask.role->each.gpus == 0 && is_spare);
}

// A later booking has been checked against a reservation's span instead of its side. A part's need names its slots.
bool fits_its_side(const Ask& ask, const Node& node, Need need, const JobSet& victims) {
  if (ask.kind == ClaimKind::booking && ask.by > ask.cluster.after_grace()) return true;
  if (need.of_slot < kWholeSlot) need.each.gpus = 0;
  const Resources left = ask.cluster.side_of(node, ask.job.shape.reservation, victims, ask.by.value_or(Time{})).left;
  // A side's memory shifts as jobs are suspended and go on, which must break no promise.
  return ask.kind == ClaimKind::promise ? left.gpus >= need.each.gpus : left.covers(need.each);
}

}  // namespace bursar::core
