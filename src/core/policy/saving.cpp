#include "core/policy/saving.hpp"

#include <algorithm>
#include <optional>

#include "core/policy/bookings.hpp"
#include "core/policy/order.hpp"
#include "core/policy/timing.hpp"

namespace bursar::core {
namespace {

// A job that could never be covered blocks nothing.
const LiveJob* first_coverable_job(const Cluster& cluster, AccountIndex account) {
  const LiveJob* first = nullptr;
  for (const Line& line : cluster.funded[account]) {
    const LiveJob& job = cluster.jobs[head_of(cluster, line)];
    if (could_be_covered(cluster, job) && (first == nullptr || job_goes_first(cluster, job, *first))) first = &job;
  }
  return first;
}

// Saving holds up all of a budget's other jobs, and costs it time that the window never gives back. So it begins early
// only for a job that has yet to run, needs over a twentieth of the allotment, and has smaller jobs behind it.
Duration wait_before_saving(const Cluster& cluster, const LiveJob& job) {
  const bool large = job.min_charge() > cluster.ledger.whole_window_allotment(job.account) / 20;
  const bool crowded = std::ranges::any_of(cluster.funded[job.account],
                                           [&](const Line& line) { return 2 * line.shape.gpus() <= job.shape.gpus(); });
  return large && crowded && job.request.past_runs == 0 ? saving_after(cluster.settings) : cluster.settings.window;
}

}  // namespace

void review_saving(Cluster& cluster, AccountIndex account) {
  if (cluster.settings.policy != Policy::bursar) return;
  const LiveJob* head = first_coverable_job(cluster, account);
  const bool saves = head != nullptr && head->shape.nodes > 1 && !is_covered(cluster, *head) &&
                     cluster.now - head->waiting_since >= wait_before_saving(cluster, *head);
  if (saves && !cluster.is_saving(account)) cluster.funded.review_all_by(cluster.now);
  cluster.saving_for[account] = saves ? std::optional{head->request.id} : std::nullopt;
}

}  // namespace bursar::core
