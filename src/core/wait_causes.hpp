#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace bursar {

// kWaitCauses says what each means.
enum class WaitCause : std::uint8_t {
  next_pass,
  clearing,
  booked,
  protected_runs,
  outranked,
  costly_victims,
  unpaid_harm,
  overdrawn,
  debug_nodes,
  not_covered,
  never_covered,
  max_gpus,
  max_gpus_per_person,
  reservation,
  reservation_full,
  no_idle_gpus,
  idle_only,
  no_nodes,
};

struct WaitWords {
  std::string_view name;      // Part of the API.
  std::string_view phrase;    // For a column of a listing.
  std::string_view sentence;  // {budget} is the job's, and {by} is "by 18:00" or "soon".
  std::string_view remedy;    // For an obstacle that no change of runtime or order gets round.
};

// In the order of WaitCause.
inline constexpr auto kWaitCauses = std::to_array<WaitWords>({
    {"next_pass", "about to be tried", "Waiting for the scheduler to try it again"},
    {"clearing", "starts", "Starting {by}, when the runs that make room for it have stopped"},
    {"booked", "booked to start", "Booked to start {by}"},
    {"protected_runs", "waits for protected runs", "Waiting for GPUs that are booked, or held by protected runs"},
    {"outranked", "waits for its turn", "Waiting for its turn: it may not stop the runs that hold the GPUs"},
    {"costly_victims", "waits for cheaper room",
     "Waiting for cheaper room: the runs that it could stop would lose too much if they were stopped now"},
    {"unpaid_harm", "its budget has wasted too much",
     "Waiting for idle GPUs, because the preemptions and bookings of {budget} have wasted too much for the time it "
     "used"},
    {"overdrawn", "leaves GPUs for budgets that are owed",
     "Waiting for its turn: the jobs that name {budget}, or those of a budget above it, are far over their allotment, "
     "so it leaves GPUs for budgets that are owed"},
    {"debug_nodes", "the room left is kept for short, small jobs",
     "Waiting for GPUs: the only room is on nodes that are kept for debug jobs and other short, small ones"},
    {"not_covered", "its budget does not cover it yet", "Waiting until {budget} has room for it in its allotment"},
    {"never_covered", "larger than its budget's allotment",
     "Waiting for its turn: it needs more than the whole allotment of {budget}"},
    {"max_gpus", "its budget is at max_gpus", "Waiting because {budget}, or a budget above it, holds its max_gpus",
     "end another of the budget's jobs, or ask a manager to raise max_gpus"},
    {"max_gpus_per_person", "its owner is at max_gpus_per_person",
     "Waiting because its owner holds as many GPUs as {budget}, or a budget above it, allows one person",
     "end another of your jobs, or ask a manager to raise max_gpus_per_person"},
    {"reservation", "waits for its reservation", "Waiting for its reservation, which begins {by}",
     "submit it without the reservation to queue for other GPUs"},
    {"reservation_full", "its reservation is full", "Waiting for room in its reservation",
     "end another of the reservation's jobs, or submit it without the reservation to queue for other GPUs"},
    {"no_idle_gpus", "waits for idle GPUs", "Waiting for idle GPUs, which are all that a free job may take"},
    {"idle_only", "may not start, so waits for idle GPUs",
     "Waiting for idle GPUs: its engine doubts that it can start, so nobody is stopped for it",
     "mend what `kubectl describe` gives as IdleOnly"},
    {"no_nodes", "too few nodes in service", "Waiting because too few of the nodes that could hold it are in service",
     "ask for fewer nodes or another GPU type; `bursar nodes` shows which are out"},
});
static_assert(kWaitCauses.size() == std::to_underlying(WaitCause::no_nodes) + 1U);

constexpr const WaitWords& words_for(WaitCause cause) { return kWaitCauses.at(std::to_underlying(cause)); }
constexpr std::string_view name_of(WaitCause cause) { return words_for(cause).name; }

}  // namespace bursar
