#include "server/control/jobs.hpp"

#include <fmt/core.h>

#include <ranges>
#include <utility>
#include <variant>

#include "formats/input_error.hpp"
#include "os/log.hpp"
#include "server/budgets/budgets.hpp"
#include "server/budgets/rights.hpp"
#include "server/control/control.hpp"
#include "server/control/engine_queues.hpp"
#include "server/control/runs.hpp"
#include "server/control/suspensions.hpp"
#include "store/facts.hpp"

namespace bursar {
namespace {

constexpr int kLeastCaughtUp = 200;  // In each batch, however long the rest of it took.

// Such a job may wait for days, so it keeps no slot from others.
bool is_set_aside(const Job& job) {
  return job.hold == Hold::held || job.hold == Hold::not_member || job.hold == Hold::idle || job.hold == Hold::begin ||
         job.hold == Hold::dependency;
}

}  // namespace

class Jobs::Effects {
 public:
  Effects(Jobs& jobs, const Job& job, const JobStatus& before)
      : jobs_{jobs}, control_{jobs.control_}, job_{job}, before_{before} {}

  void operator()(effect::Insert /*effect*/) const {
    jobs_.writer_.insert(job_);
    jobs_.mark(job_);
  }
  void operator()(effect::StoreSpec /*effect*/) const { jobs_.writer_.store_spec(job_); }
  void operator()(effect::StoreStatus /*effect*/) const {
    jobs_.writer_.store_status(job_, before_);
    jobs_.mark(job_);
  }
  void operator()(effect::StorePause pause) const { jobs_.writer_.store_pause(job_.id(), pause.begun, control_.now()); }
  void operator()(effect::Place /*effect*/) const { jobs_.place(job_); }
  void operator()(effect::RecheckAt recheck) const { jobs_.rechecks_.emplace(recheck.time, job_.id()); }
  void operator()(effect::Enqueue /*effect*/) const { control_.queues().enqueue(job_); }
  void operator()(const effect::ForgetHandle& forget) const { control_.queues().forget(job_.cluster, forget.handle); }
  void operator()(effect::OrderRun /*effect*/) const { control_.runs().give_orders(job_); }
  void operator()(effect::OrderStop /*effect*/) const { control_.runs().order_stop(job_); }
  void operator()(effect::MoveDeadline move) const { control_.runs().move_deadline(job_, move.time_left_before); }
  void operator()(const effect::StopRun& stop) const { jobs_.stop(job_.id(), stop.reason); }
  void operator()(effect::EndSuspension /*effect*/) const { end_suspension(control_, job_); }
  void operator()(effect::Retire /*effect*/) const { jobs_.retire(job_.id()); }

  void operator()(const effect::Announce& news) const {
    control_.observers().job(control_,
                             JobEvent{.change = news.change, .job = job_, .run = news.run, .report = news.report});
  }

 private:
  Jobs& jobs_;
  Control& control_;
  const Job& job_;
  const JobStatus& before_;
};

Jobs::Jobs(Control& control)
    : control_{control},
      writer_{control.db()},
      marks_{control.settings()->state, fact(control.db(), kStoreIdFact).value_or("")} {}

void Jobs::mark(const Job& job) { marks_.note(job, control_.now()); }

void Jobs::write_marks() {
  try {
    marks_.write();
  } catch (const std::system_error& error) {
    log_warning("{}", error.what());  // The store has it all, and a full disk must not stop a cancel.
  }
}

void Jobs::load() {
  Database& db = control_.db();
  next_id_ = JobId{next_job_id(db)};
  for_each_live_job(db, [&](Job job) {
    count(job, 1);
    const JobId id = job.id();
    live_.emplace_hint(live_.end(), id, std::move(job));
  });

  std::optional<std::int64_t> last_program;
  for (const auto& [id, job] : live_) {
    if (!is_set_aside(job)) follow_slots(job);  // To give one up now would hand it on before all are counted.
    if (job.is_waiting() || !job.program) continue;
    if (std::exchange(last_program, job.program) != job.program) {
      const Dependencies dependencies = load_dependencies(db, *job.program);
      gates_.close(*job.program, dependencies, live_);
      // The last server may have stopped before it had caught up with such an end.
      for (const JobRange needed : dependencies.after_ok) {
        if (const auto ended = first_unsuccessful(db, needed)) gates_.fail(*job.program, ended->first, ended->second);
      }
    }
    gates_.join(job);
  }
}

void Jobs::restore_queue() {
  for (const auto& [id, job] : live_) {
    if (job.state != JobState::queued) continue;
    place(job);
    if (job.hold != Hold::none) rechecks_.emplace(job.retry_at.value_or(Time{}), id);
  }
  control_.runs().restore_bookings();
  find_former_members();
}

const Job* Jobs::find(JobId id) const {
  const auto found = live_.find(id);
  return found == live_.end() ? nullptr : &found->second;
}

int Jobs::count_of(const std::string& person) const {
  const auto found = counts_.find(person);
  return found == counts_.end() ? 0 : found->second;
}

void Jobs::count(const Job& job, int more) {
  const auto add = [more](auto& counts, const auto& key) {
    int& jobs = counts[key];
    jobs += more;
    if (jobs == 0) counts.erase(key);
  };
  add(counts_, job.request.person);
  if (job.uid) add(counts_by_uid_, *job.uid);
}

JobRange Jobs::accept(Submission submission) {
  const JobId first = next_id_;
  const std::string& person = submission.spec.request.person;
  if (submission.budget_to_open) open_personal_budget(control_, person, *std::move(submission.budget_to_open));
  gates_.close(std::to_underlying(first), submission.program.dependencies, live_);
  programs_.save(control_.db(), first, person, submission.program);

  Job job{submission.spec,
          {.held_by = submission.held ? person : "", .cluster = submission.cluster},
          std::to_underlying(first)};
  for (std::size_t place = 0; place < submission.job_count(); ++place) {
    job.request.id = next_id_;
    if (const auto& array = submission.array)
      job.array = {.id = first, .index = array->indices[place], .limit = array->limit};
    Job own = job;
    if (submission.adjust) submission.adjust(own);
    add(std::move(own));
  }
  return {first, job.id()};
}

void Jobs::add(Job job, std::string engine_hold) {
  const JobId id = std::exchange(next_id_, JobId{std::to_underlying(next_id_) + 1});
  count(job, 1);
  gates_.join(job);
  live_.emplace_hint(live_.end(), id, std::move(job));
  apply(id, event::Submitted{std::move(engine_hold)});
}

void Jobs::apply(JobId id, const LifeEvent& happened) {
  const auto found = live_.find(id);
  if (found == live_.end()) return;
  Job& job = found->second;
  const Situation situation = situation_of(job);
  const JobStatus before = job;
  LifeStep next = step(std::move(job), happened, situation);
  job = std::move(next.job);
  for (const LifeEffect& each : next.effects) std::visit(Effects{*this, job, before}, each);
}

std::optional<Refusal> Jobs::change(const Job& job, event::Changed changed) {
  if (const JobRequest& request = changed.spec.request; request != job.request) {
    Scheduler& scheduler = control_.scheduler();
    const auto admission = job.is_waiting() ? scheduler.update(request) : scheduler.check(request);
    if (!admission) return admission.error();
    control_.runs().end_booking(job.id());
  }
  if (job.begin && job.begin != changed.spec.begin) rechecks_.erase({*job.begin, job.id()});
  const bool had_left = owner_has_left_budget(job);
  const JobId id = job.id();
  apply(id, std::move(changed));
  // It may have moved to another budget. One that a dependency is about to cancel must outlive this request.
  if (had_left && !gates_.unmet(job)) apply(id, event::Recheck{});
  return std::nullopt;
}

void Jobs::set_time_limit(const Job& job, Duration limit) {
  apply(job.id(), event::TimeLimit{limit});
  control_.runs().order_time_limit(job);
}

void Jobs::check_dependencies(std::int64_t program, const Dependencies& dependencies) const {
  if (const std::optional<JobId> other = gates_.leads_back_to(program, dependencies, live_)) {
    throw InputError{fmt::format("to come after job {} would be to wait for itself, and never start: leave that out",
                                 to_string(*other))};
  }
}

void Jobs::set_dependencies(std::int64_t program, const Dependencies& dependencies) {
  save_dependencies(control_.db(), program, dependencies);
  gates_.remove(program);
  gates_.close(program, dependencies, live_);
  std::vector<JobId> members;
  for (auto each = live_.lower_bound(JobId{program}); each != live_.end() && each->second.program == program; ++each) {
    gates_.join(each->second);
    members.push_back(each->first);
  }
  // At once, or the next pass could start one. From the last, so that no slot goes to a job that must now wait.
  for (const JobId id : members | std::views::reverse) {
    if (gates_.holds(live_.at(id))) apply(id, event::Recheck{});
  }
  for (const JobId id : members) apply(id, event::Recheck{});
}

void Jobs::cancel(JobRange jobs, const std::string& note) {
  const LifeEvent cancelled = event::Cancelled{note};
  // From the last, so that no slot that comes free is given to a job that is about to go.
  for (auto id = std::to_underlying(jobs.last); id >= std::to_underlying(jobs.first); --id) apply(JobId{id}, cancelled);
}

void Jobs::stop(JobId id, StopReason reason) { control_.runs().stop(id, std::move(reason)); }

void Jobs::recheck_members() { sweeps_.begin(find_former_members(), event::Recheck{}); }

std::vector<JobId> Jobs::find_former_members() {
  const BudgetTree& tree = control_.budgets();
  std::set<std::pair<BudgetId, std::string_view>> seen;
  former_members_.clear();
  of_returned_members_.clear();
  const auto has_left = [&](const JobRequest& request) {
    const Budget* budget = tree.find(request.budget);
    return budget != nullptr && !budget->retired && !is_member(tree, request.person, request.budget);
  };
  std::vector<JobId> held;
  for (const auto& [id, job] : live_) {
    const JobRequest& request = job.request;
    if (seen.insert({request.budget, request.person}).second && has_left(request))
      former_members_.emplace(request.budget, request.person);
    const bool left = owner_has_left_budget(job);
    if (left && job.state == JobState::queued && job.hold != Hold::not_member) held.push_back(id);
    if (!left && job.hold == Hold::not_member) of_returned_members_.push_back(id);
  }
  return held;
}

bool Jobs::owner_has_left_budget(const Job& job) const {
  return !former_members_.empty() && !job.by_namespace && !control_.shadow(job.cluster) &&
         former_members_.contains({job.request.budget, job.request.person});
}

Time Jobs::next_recheck() const {
  if (sweeps_.under_way() || !due_rechecks_.empty() || !of_returned_members_.empty()) return Time{};
  return rechecks_.empty() ? kNever : rechecks_.begin()->first;
}

JobId Jobs::take_recheck() {
  std::deque<JobId>& due = due_rechecks_.empty() ? of_returned_members_ : due_rechecks_;
  if (due.empty()) return rechecks_.extract(rechecks_.begin()).value().second;
  const JobId id = due.front();
  due.pop_front();
  return id;
}

bool Jobs::catch_up(std::chrono::steady_clock::time_point until) {
  if (sweeps_.under_way()) {
    sweeps_.advance(until);
    return true;
  }
  int done = 0;
  const auto has_time = [&] { return done < kLeastCaughtUp || std::chrono::steady_clock::now() < until; };
  for (; next_recheck() <= control_.now() && has_time(); ++done) apply(take_recheck(), event::Recheck{});
  return done > 0;
}

// Such a job takes nothing that the Scheduler has to ration, so any number of them would start at once.
bool Jobs::needs_no_gpu_slot(const Job& job) const {
  return job.request.each.gpus == 0 && !control_.has_own_queue(job.cluster);
}

Situation Jobs::situation_of(const Job& job) const {
  Situation situation{.now = control_.now(), .own_queue = control_.has_own_queue(job.cluster)};
  situation.not_member = owner_has_left_budget(job);
  situation.awaits_jobs = gates_.holds(job);
  situation.unmet_dependency = gates_.unmet(job);
  situation.array_full =
      job.array && job.array->limit > 0 && array_slots_.is_full(job.array->id, job.id(), job.array->limit);
  situation.at_no_gpu_limit =
      needs_no_gpu_slot(job) &&
      no_gpu_slots_.is_full(job.request.person, job.id(), control_.settings()->limits.max_without_gpus);
  return situation;
}

void Jobs::place(const Job& job) {
  if (!job.has_ended()) follow_slots(job);
  if (job.has_run()) return;
  Scheduler& scheduler = control_.scheduler();
  const bool known = scheduler.request(job.id()) != nullptr;
  if (job.is_waiting() && !known) scheduler.restore_job(job.request);
  if (!job.is_waiting() && known) {
    scheduler.withdraw(job.id());
    control_.runs().end_booking(job.id());
  }
}

void Jobs::follow_slots(const Job& job) {
  if (is_set_aside(job)) {
    give_up_slots(job);
    return;
  }
  const bool needs_slot = job.hold == Hold::array_limit || job.hold == Hold::no_gpu_limit;
  const bool under_way = job.hold == Hold::none || (job.runs > 0 && !needs_slot);
  if (job.array && job.array->limit > 0) {
    if (under_way || job.hold == Hold::no_gpu_limit) array_slots_.take(job.array->id, job.id());
    if (job.hold == Hold::array_limit) array_slots_.wait(job.array->id, job.id());
  }
  if (under_way && needs_no_gpu_slot(job)) no_gpu_slots_.take(job.request.person, job.id());
  if (job.hold == Hold::no_gpu_limit) no_gpu_slots_.wait(job.request.person, job.id());
}

void Jobs::give_up_slots(const Job& job) {
  if (job.array) recheck_soon(array_slots_.release(job.array->id, job.id(), job.array->limit));
  if (job.request.each.gpus > 0) return;
  recheck_soon(no_gpu_slots_.release(job.request.person, job.id(), control_.settings()->limits.max_without_gpus));
}

void Jobs::recheck_soon(const std::vector<JobId>& jobs) {
  due_rechecks_.insert(due_rechecks_.end(), jobs.begin(), jobs.end());
}

void Jobs::retire(JobId id) {
  const auto entry = live_.extract(id);
  const Job& job = entry.mapped();
  count(job, -1);
  control_.queues().on_end(job);
  if (job.begin) rechecks_.erase({*job.begin, id});
  gates_.leave(job, live_);
  recheck_soon(gates_.on_end(job, live_));
  give_up_slots(job);
}

}  // namespace bursar
