#include "core/policy/reservations.hpp"

#include <fmt/format.h>

#include "core/policy/gang.hpp"
#include "core/policy/harm.hpp"
#include "core/policy/pace.hpp"
#include "core/policy/spans.hpp"

namespace bursar::core {
namespace {

Time settles_at(const Cluster& cluster, const Reservation& terms) {
  return terms.begin - cluster.settings().max_min_runtime - (3 * cluster.settings().max_grace);
}

bool could_serve(const Cluster& cluster, const Node& node, const LiveReservation& reservation) {
  return node.gpu_type == reservation.gpu_type && node.available().gpus >= reservation.gpus_each &&
         cluster.is_dependable(node);
}

Want want_on(const Node& node, const LiveReservation& reservation) {
  return {.need = {node.portion(reservation.gpus_each)}, .reservation = reservation.terms.id};
}

// On the nodes that it could have and has not.
std::vector<Gap> gaps_for(const Cluster& cluster, const LiveReservation& reservation, Duration length, Time latest) {
  const auto want_of = [&](const Node& node) {
    const bool is_new = std::ranges::count(reservation.sites, node.index, &ReservedSite::node) == 0;
    return is_new && could_serve(cluster, node, reservation) ? std::optional{want_on(node, reservation)} : std::nullopt;
  };
  const auto gone_by = [&](const Occupant& run) {
    return cluster.job(run.job).shape.reservation == reservation.terms.id ? cluster.now() : run.gone_by(cluster.now());
  };
  return find_gaps(cluster, length, reservation.terms.begin, latest, INT_MAX, want_of, gone_by);
}

// Each node that it lacks is the one that is free soonest, from then until the end.
void add_missing_nodes(const Cluster& cluster, LiveReservation& reservation) {
  std::map<Time, Pool> by_time;
  for (const Gap& gap : gaps_for(cluster, reservation, {}, reservation.terms.end - Duration{1})) {
    if (gap.latest >= reservation.terms.end + cluster.settings().max_grace)
      by_time[gap.earliest].emplace_back(gap.node, 0);
  }
  std::vector<NodeIndex> nodes;
  std::ranges::transform(reservation.sites, std::back_inserter(nodes), &ReservedSite::node);
  for (const auto& [time, pool] : by_time) {
    add_in_fewest_racks(cluster, pool, reservation.nodes_wanted, nodes);
    while (reservation.sites.size() < nodes.size())
      reservation.sites.push_back({nodes[reservation.sites.size()], time});
  }
}

bool still_holds(const Cluster& cluster, const LiveReservation& reservation, const ReservedSite& site) {
  const Node& node = cluster.node(site.node);
  const Time from = std::max(site.from, cluster.now());
  const auto is_in_the_way = [&](const Maintenance& window) {
    return window.begin < reservation.terms.end && from < window.end;
  };
  if (std::ranges::any_of(node.maintenance, is_in_the_way)) return false;
  int gpus = node.available().gpus;
  for (const Occupant& run : node.occupants) gpus -= run.preemptibility == Preemptibility::stuck ? run.held.gpus() : 0;
  for (const Span& span : node.spans) {
    const bool overlaps = span.reservation && span.begin <= from && from < span.end - cluster.settings().max_grace;
    if (overlaps) gpus -= span.amount.gpus;
  }
  return gpus >= 0 && could_serve(cluster, node, reservation);
}

void review(Cluster& cluster, LiveReservation reservation) {
  const auto is_late = [&](const ReservedSite& site) {
    return site.from > std::max(reservation.terms.begin, cluster.after_grace());
  };
  const auto is_short = [&] { return std::ssize(reservation.sites) < reservation.nodes_wanted; };
  const Time settles = settles_at(cluster, reservation.terms);
  const bool settles_now = settles <= cluster.now() && !std::exchange(reservation.settled, true);
  if (settles_now && cluster.after_grace() < reservation.terms.begin) {
    const std::vector<ReservedSite> had = std::exchange(reservation.sites, {});
    add_missing_nodes(cluster, reservation);
    if (is_short() || std::ranges::any_of(reservation.sites, is_late)) reservation.sites = had;
  }
  std::erase_if(reservation.sites,
                [&](const ReservedSite& site) { return is_late(site) || !still_holds(cluster, reservation, site); });
  if (is_short()) add_missing_nodes(cluster, reservation);

  // Nothing announces that a node has not come back from maintenance.
  const auto is_out = [&](const ReservedSite& site) { return cluster.node(site.node).service != Service::up; };
  const bool lacks = is_short() || std::ranges::any_of(reservation.sites, is_late);
  Time review_at = reservation.settled ? kNever : settles;
  if (lacks) review_at = std::min(review_at, cluster.now() + cluster.settings().max_min_runtime);
  if ((lacks && reservation.settled) || std::ranges::any_of(reservation.sites, is_out))
    review_at = std::min(review_at, cluster.now() + kRetryUnprompted);
  cluster.move_reservation(reservation.terms.id, std::move(reservation.sites), reservation.settled, review_at);
}

// Free runs may stay until its jobs need their room.
void clear_side(Cluster& cluster, const Reservation& terms, const ReservedSite& site) {
  const Node& node = cluster.node(site.node);
  std::vector<std::tuple<Time, Charge, JobIndex>> runs;
  for (const Occupant& occupant : node.occupants) {
    const LiveJob& run = cluster.job(occupant.job);
    const Time gone_by = std::max(occupant.gone_by(cluster.now()), site.from);
    const bool is_in_the_way = run.funded && !Cluster::is_open_for(node, run.shape.reservation);
    if (is_in_the_way && run.runs() && gone_by <= cluster.after_grace())
      runs.emplace_back(gone_by, run.tenure->pending_stop ? 0 : stop_cost(cluster, run), run.index);
  }
  const Time by = cluster.now() <= site.from ? site.from : kNever;
  const auto are_enough = [&](const JobSet& stopped) { return cluster.side_of(node, {}, stopped, by).left.covers({}); };
  for (const JobIndex run : fewest_of(runs, are_enough)) {
    if (cluster.job(run).tenure->pending_stop) continue;
    cluster.add_harm(cluster.ledger().account_of(terms.budget), waste_of_stop(cluster, cluster.job(run)));
    cluster.schedule_stop(run, {.cause = StopCause::reservation, .for_reservation = terms.id});
  }
}

// Each way to make up the GPUs from part of one node, or from whole nodes of one type and size.
std::vector<LiveReservation> ways_to_serve(const Cluster& cluster, const Reservation& wanted, std::string& why_none) {
  const std::optional<TypeIndex> named = cluster.nodes().find_type(wanted.gpu_type);
  std::map<std::pair<TypeIndex, int>, int> kinds;
  for (const Node& node : cluster.nodes().all()) {
    const bool suits = named == kAnyType ? !node.is_sliced : named == node.gpu_type;
    if (suits && !node.removed && node.capacity.gpus > 0)
      ++kinds[{node.gpu_type, std::min(node.capacity.gpus, wanted.gpus)}];
  }
  why_none = kinds.empty() ? "no node has that type of GPU; leave the type out"
                           : "the cluster has not so many GPUs of one type; ask for fewer";
  std::vector<LiveReservation> ways;
  std::map<TypeIndex, int> at_least;
  for (const auto& [kind, nodes] : kinds | std::views::reverse) {
    const auto [type, size] = kind;
    at_least[type] += nodes;
    if (at_least[type] < wanted.gpus / size) continue;
    if (wanted.gpus % size != 0) {
      why_none = fmt::format("a reservation is part of one node or whole nodes, which have {} GPUs; ask for {} or {}",
                             size, wanted.gpus / size * size, ((wanted.gpus / size) + 1) * size);
      continue;
    }
    ways.push_back({.terms = wanted, .nodes_wanted = wanted.gpus / size, .gpus_each = size, .gpu_type = type});
    ways.back().terms.cluster = cluster.name();
    ways.back().terms.gpu_type = cluster.nodes().types()[type].name;
  }
  const auto rate = [&](const LiveReservation& way) {
    return std::pair{cluster.nodes().types()[way.gpu_type].rate, way.nodes_wanted};
  };
  std::ranges::stable_sort(ways, {}, rate);
  return ways;
}

std::expected<LiveReservation, ReservationRefusal> extended(const Cluster& cluster, LiveReservation reservation,
                                                            Time end) {
  const Time before = std::exchange(reservation.terms.end, end);
  const bool fits = std::ranges::all_of(reservation.sites, [&](const ReservedSite& site) {
    const Node& node = cluster.node(site.node);
    return end + cluster.settings().max_grace <= free_until(cluster, node, want_on(node, reservation), before);
  });
  if (fits || end <= before) return reservation;
  return std::unexpected(ReservationRefusal{"its nodes have been promised to others after its end"});
}

}  // namespace

std::expected<LiveReservation, ReservationRefusal> plan_reservation(const Cluster& cluster, const Reservation& wanted) {
  if (const LiveReservation* made = cluster.find_reservation(wanted.id)) return extended(cluster, *made, wanted.end);
  Reservation terms = wanted;
  terms.begin = std::max(wanted.begin, cluster.now());
  const auto refused = [](const char* why) { return std::unexpected(ReservationRefusal{why}); };
  if (terms.gpus < 1 || terms.end <= terms.begin)
    return refused("a reservation needs at least one GPU, and an end after its beginning and after now");
  // Otherwise a budget could clear nodes of others' runs again and again, and cancel before it paid.
  const bool is_soon = settles_at(cluster, terms) <= cluster.now();
  if (is_soon && has_unpaid_harm(cluster, cluster.ledger().account_of(terms.budget)))
    return refused(
        "its budget has wasted too much of others' time to reserve at such short notice; ask for a day ahead");
  // One that is for now begins once the runs in its way have had their grace.
  const Time due = std::max(terms.begin, std::min(terms.end - Duration{1}, cluster.after_grace()));
  const Duration length = terms.end - terms.begin + cluster.settings().max_grace;
  ReservationRefusal refusal;
  std::vector<LiveReservation> ways = ways_to_serve(cluster, terms, refusal.message);
  Time earliest = kNever;
  for (LiveReservation& way : ways) {
    way.terms.begin = first_common_gap(gaps_for(cluster, way, length, kNever), way.nodes_wanted).first;
    earliest = std::min(earliest, way.terms.begin);
    if (way.terms.begin > due) continue;
    add_missing_nodes(cluster, way);
    way.settled = settles_at(cluster, way.terms) <= cluster.now();
    return std::move(way);
  }
  if (earliest < kNever) {
    refusal = {"at that time too many GPUs are protected, booked, reserved or due for maintenance", earliest};
  } else if (!ways.empty()) {
    refusal.message = "too few of the nodes that could serve it are in service; ask for fewer GPUs";
  }
  return std::unexpected(std::move(refusal));
}

void serve_reservations(Cluster& cluster) {
  for (const auto& [id, reservation] : cluster.reservations()) {
    if (reservation.review_at <= cluster.now()) review(cluster, reservation);
  }
  for (const auto& [id, reservation] : cluster.reservations()) {
    const bool is_short = std::ssize(reservation.sites) < reservation.nodes_wanted;
    if (is_short && cluster.nodes().any_fresh(true)) review(cluster, reservation);  // Another may just have left one.
    if (reservation.terms.begin > cluster.after_grace()) continue;
    for (const ReservedSite& site : reservation.sites) {
      if (Cluster::is_open_for(cluster.node(site.node), id)) clear_side(cluster, reservation.terms, site);
    }
  }
}

}  // namespace bursar::core
