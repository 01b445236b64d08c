#include "server/reservations/jobs_in_reservations.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "formats/input_error.hpp"
#include "formats/text.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/naming.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/sentences.hpp"

namespace bursar {
namespace {

// Empty for someone who has none, or several.
std::optional<BudgetId> usual_budget(const Context& context, const BudgetWish& wish) {
  try {
    const BudgetChoice choice = choose_budget(context, wish);
    return choice.to_open ? std::nullopt : std::optional{choice.budget};
  } catch (const InputError&) {
    return std::nullopt;
  } catch (const Denied&) {
    return std::nullopt;
  }
}

void check_fits_reservation(const Context& context, const JobRequest& job, const ReservationRecord& reservation) {
  const Reservation& terms = reservation.terms;
  if (!context.budgets().is_within(job.budget, terms.budget)) {
    throw Denied{Denial::forbidden,
                 fmt::format("reservation {} is for {} and the budgets below it: give the job one of those",
                             reservation.name, budget_path(context, terms.budget))};
  }
  if (!job.clusters.empty() && std::ranges::count(job.clusters, terms.cluster) == 0) {
    throw InputError{
        fmt::format("reservation {} is on cluster {}: submit the job there", reservation.name, terms.cluster)};
  }
}

}  // namespace

ReservationRecord reservation_named(const Context& context, std::string_view name) {
  if (auto found = next_reservation_named(context.db(), valid_utf8(name), context.now())) return *std::move(found);
  throw InputError{
      fmt::format("there is no reservation {}, now or to come; `bursar reservations` lists them", in_quotes(name))};
}

BudgetChoice choose_budget_in(const Context& context, const BudgetWish& wish, std::string_view reservation) {
  if (reservation.empty() || !wish.budget.empty()) return choose_budget(context, wish);
  const BudgetTree& tree = context.budgets();
  const BudgetId owner = reservation_named(context, reservation).terms.budget;
  if (const auto usual = usual_budget(context, wish); usual && tree.is_within(*usual, owner)) return {.budget = *usual};

  std::vector<BudgetId> below;
  const std::vector<bool> open = budgets_open_to(tree, wish.person);
  for (std::size_t place = 0; place < open.size(); ++place) {
    const Budget& budget = tree.budgets()[place];
    if (open[place] && !budget.retired && tree.is_within(budget.id, owner)) below.push_back(budget.id);
  }
  BudgetWish named = wish;
  named.budget = tree.find(below.size() == 1 ? below.front() : owner)->path;
  return choose_budget(context, named);
}

void join_reservation(const Context& context, JobSpec& job) {
  job.request.reservation.reset();
  if (job.reservation_name.empty()) return;
  const ReservationRecord reservation = reservation_named(context, job.reservation_name);
  check_fits_reservation(context, job.request, reservation);
  job.request.reservation = reservation.terms.id;
}

void rejoin_reservation(const Context& context, JobSpec& job, const JobSpec& before) {
  if (job.reservation_name != before.reservation_name) {
    join_reservation(context, job);
  } else if (job.request.reservation && job.request.budget != before.request.budget) {
    const std::optional<ReservationRecord> own = load_reservation(context.db(), *job.request.reservation);
    if (own && own->terms.end > context.now()) check_fits_reservation(context, job.request, *own);
  }
}

}  // namespace bursar
