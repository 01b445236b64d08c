#include "sim/simulate.hpp"

#include <algorithm>
#include <array>
#include <boost/heap/d_ary_heap.hpp>
#include <boost/unordered/unordered_flat_map.hpp>
#include <memory>
#include <tuple>
#include <utility>

#include "core/prefetch.hpp"
#include "sim/baselines.hpp"
#include "sim/slurm/slurm_baseline.hpp"
#include "sim/work.hpp"

namespace bursar {
namespace {

constexpr Duration kProgressEvery = std::chrono::hours{6};

// A scenario records what jobs asked for, so the limits make way for it.
Settings admitting(const Scenario& scenario, Settings settings) {
  for (const ScenarioJob& job : scenario.jobs) {
    settings.max_min_runtime = std::max(settings.max_min_runtime, job.request.min_runtime);
    settings.max_grace = std::max(settings.max_grace, job.request.grace);
  }
  settings.max_free_grace = settings.max_grace;
  for (Settings& own : settings.clusters) own = admitting(scenario, own);
  return settings;
}

class SimulatedCore final : public SimulatedScheduler {
 public:
  explicit SimulatedCore(Scheduler& core) : core_(&core) {}

  void advance(Time now) override { core_->advance(now); }
  Plan pass() override { return core_->pass(); }
  std::expected<Admission, Refusal> submit(const JobRequest& job) override { return core_->submit(job); }
  bool withdraw(JobId job) override {
    const bool had_room = core_->booking(job).has_value();
    core_->withdraw(job);
    return had_room;
  }
  void started(JobId job, Time at) override { core_->started(job, at); }
  void set_saves(JobId job, const Saves& saves) override { core_->set_saves(job, saves); }
  void ended(JobId job, Time at, bool finished) override { core_->ended(job, at, finished); }
  void set_service(const NodeSpec& node, Service service) override {
    core_->set_service({node.cluster, node.name}, service);
  }
  std::vector<JobId> jobs_on(const NodeSpec& node) override {
    return core_->node({node.cluster, node.name}).value_or(NodeStatus{}).jobs;
  }

 private:
  Scheduler* core_;
};

// Plays the engine, the people and the hardware for a Scheduler.
class Simulation {
 public:
  Simulation(const Scenario& scenario, const Settings& settings, Time until)
      : scenario_(scenario),
        core_(admitting(scenario, settings), Time{}),
        jobs_(scenario.jobs.size()),
        may_give_up_(scenario.jobs.size(), true),
        nodes_(scenario.nodes.size()) {
    schedule_.until = until;
    core_.set_budgets(scenario.budgets);
    for (std::uint32_t node = 0; node < scenario.nodes.size(); ++node) {
      core_.set_node(scenario.nodes[node]);
      node_places_.try_emplace({scenario.nodes[node].cluster, scenario.nodes[node].name}, node);
      node_places_.try_emplace({"", scenario.nodes[node].name}, node);
    }
    if (policy_of(settings) == Policy::slurm) {
      scheduler_ = std::make_unique<SlurmBaseline>(scenario, core_);
    } else {
      scheduler_ = std::make_unique<SimulatedCore>(core_);
    }
    for (std::uint32_t fault = 0; fault < scenario.faults.size(); ++fault) {
      events_.push({scenario.faults[fault].time, Kind::fault, fault});
    }
    for (std::uint32_t place = 0; place < scenario.reservations.size(); ++place) {
      events_.push({scenario.reservations[place].made, Kind::reserved, place});
    }
    for (std::uint32_t place = 0; const ScenarioJob& job : scenario.jobs) {
      if (job.give_up) deadlines_.emplace_back(job.request.submitted + *job.give_up, place);
      arrivals_.emplace_back(job.request.submitted, place++);
    }
    std::ranges::sort(arrivals_, std::greater{});
    std::ranges::sort(deadlines_, std::greater{});
    schedule_.runs.reserve(scenario.jobs.size() * 3 / 2);
  }

  Schedule run(const Progress& progress, const Onlooker& onlooker) && {
    Time reported{};
    for (now_ = next_moment(); now_ < schedule_.until; now_ = next_moment()) {
      scheduler_->advance(now_);
      handle_events(Kind::repaired);
      submit_arrivals(onlooker);
      // Runs with no grace or no work end at once, and their room is offered again in the same second.
      pass();
      while (handle_events(Kind::repaired) || withdraw_due()) pass();
      if (progress && now_ >= reported + kProgressEvery) progress(reported = now_);
    }
    now_ = schedule_.until;
    scheduler_->advance(now_);
    handle_events(Kind::run_over);
    return std::move(schedule_);
  }

 private:
  enum class Kind : std::uint8_t { run_over, saved, fault, reserved, repaired };  // In their order within a second.

  struct Event {
    Time time;
    Kind kind = Kind::run_over;
    std::uint32_t subject = 0;  // A run, a fault or a reservation.
    std::uint32_t job = 0;      // Of a run.

    auto operator<=>(const Event&) const = default;
  };

  static constexpr std::uint32_t kNoRun = UINT32_MAX;

  struct JobState {
    Duration done{};
    Time over_at;
    std::uint32_t run = kNoRun;  // The current one.
    bool signalled = false;
    std::optional<bool> saves_on_signal;  // A server learns this only from a stop.
  };

  struct NodeState {
    int runs = 0;
    int faults = 0;
    std::vector<std::uint32_t> awaiting_empty;  // Faults whose repair has not begun.
  };

  static std::uint32_t place_of(JobId job) { return static_cast<std::uint32_t>(job); }
  [[nodiscard]] std::uint32_t place_of(NodeRef node) const {
    return node_places_.at({std::string{node.cluster}, std::string{node.name}});
  }

  Time next_moment() {
    while (!deadlines_.empty() && !may_give_up_[deadlines_.back().second]) deadlines_.pop_back();
    while (!events_.empty() && is_stale(events_.top())) pop_event();
    Time next = std::chrono::ceil<std::chrono::seconds>(next_pass_);
    if (!events_.empty()) next = std::min(next, events_.top().time);
    if (!deadlines_.empty()) next = std::min(next, deadlines_.back().first);
    if (!arrivals_.empty()) next = std::min(next, arrivals_.back().first);
    return std::max(next, now_);
  }

  void pop_event() {
    events_.pop();
    if (events_.empty() || events_.top().kind > Kind::saved) return;
    prefetch(jobs_[events_.top().job]);
    prefetch(schedule_.runs[events_.top().subject]);
  }

  [[nodiscard]] bool is_stale(const Event& event) const {
    if (event.kind > Kind::saved) return false;
    const JobState& job = jobs_[event.job];
    return job.run != event.subject || (event.kind == Kind::saved ? job.signalled : job.over_at != event.time);
  }

  bool handle_events(Kind last) {
    bool any = false;
    while (!events_.empty() && events_.top().time <= now_ && events_.top().kind <= last) {
      const Event event = events_.top();
      pop_event();
      if (is_stale(event)) continue;
      any = true;
      if (event.kind == Kind::fault) {
        strike(event.subject);
      } else if (event.kind == Kind::repaired) {
        repair(scenario_.faults[event.subject]);
      } else if (event.kind == Kind::reserved) {
        reserve(scenario_.reservations[event.subject].terms);
      } else if (event.kind == Kind::saved) {
        report_saves(event.subject, now_, now_);
      } else {
        end_run(JobId{event.job}, jobs_[event.job].signalled ? Outcome::preempted : Outcome::completed);
      }
    }
    return any;
  }

  void reserve(const Reservation& terms) {
    if (auto made = core_.reserve(terms); !made)
      schedule_.refused_reservations.emplace_back(terms.id, std::move(made.error()));
  }

  void submit_arrivals(const Onlooker& onlooker) {
    for (; !arrivals_.empty() && arrivals_.back().first <= now_; arrivals_.pop_back()) {
      const ScenarioJob& job = scenario_.jobs[arrivals_.back().second];
      if (arrivals_.size() > 1) prefetch(scenario_.jobs[arrivals_.rbegin()[1].second]);
      if (auto admission = scheduler_->submit(job.request); !admission) {
        schedule_.refused.push_back({job.request.id, std::move(admission.error().message)});
        may_give_up_[arrivals_.back().second] = false;
      } else if (onlooker) {
        onlooker(core_, schedule_, job.request.id);
      }
    }
  }

  // True if that left promised room free.
  bool withdraw_due() {
    bool freed = false;
    for (; !deadlines_.empty() && deadlines_.back().first <= now_; deadlines_.pop_back()) {
      const std::uint32_t job = deadlines_.back().second;
      if (may_give_up_[job]) freed = scheduler_->withdraw(JobId{job}) || freed;
    }
    return freed;
  }

  void pass() {
    Plan plan = scheduler_->pass();
    next_pass_ = plan.next_pass;
    for (const Run& run : plan.starts) start_run(run);
    for (const Run& run : plan.stops) signal(run);
    for (Booking& booking : plan.bookings) {
      if (booking.cause != BookingCause::clearing) schedule_.bookings.push_back(std::move(booking));
    }
  }

  void start_run(const Run& run) {
    JobState& job = jobs_[place_of(run.job)];
    const ScenarioJob& asked = scenario_.jobs[place_of(run.job)];
    prefetch(job);
    prefetch(asked);
    scheduler_->started(run.job, now_);
    if (run.funded) next_pass_ = std::min(next_pass_, run.protected_until);
    job.run = static_cast<std::uint32_t>(schedule_.runs.size());
    job.over_at = now_ + (run.number > 1 ? asked.request.restart : Duration{}) + asked.duration - job.done;
    may_give_up_[place_of(run.job)] = false;
    job.signalled = false;
    events_.push({job.over_at, Kind::run_over, job.run, place_of(run.job)});

    ScheduledRun& scheduled =
        schedule_.runs.emplace_back(ScheduledRun{.job = run.job,
                                                 .start = now_,
                                                 .stop = schedule_.until,
                                                 .end = schedule_.until,
                                                 .funded = run.funded,
                                                 .resumed = run.number > 1,
                                                 .slot = run.gpu_part < kOneGpu ? run.slots.front().front() : -1,
                                                 .gpu_part = run.gpu_part,
                                                 .rate = run.rate});
    if (run.reservation) scheduled.reserved_until = run.protected_until;
    for (const std::string& name : run.role_nodes) {
      ++nodes_[scheduled.role_nodes.emplace_back(place_of({run.cluster, name}))].runs;
    }
    scheduled.nodes.reserve(run.nodes.size());
    for (const std::string& name : run.nodes)
      ++nodes_[scheduled.nodes.emplace_back(place_of({run.cluster, name}))].runs;
    report_saves(job.run, std::nullopt, now_ + (scheduled.resumed ? asked.request.restart : Duration{}));
  }

  // Tells the scheduler what a server would know by now, and sets the time of the run's next save.
  void report_saves(std::uint32_t run, std::optional<Time> last_save, Time works_from) {
    if (scenario_.hides_saves) return;
    const JobId id = schedule_.runs[run].job;
    const Saves saves{.last_save = last_save, .on_signal = jobs_[place_of(id)].saves_on_signal};
    if (saves != Saves{}) scheduler_->set_saves(id, saves);
    if (const auto every = scenario_.jobs[place_of(id)].checkpoint)
      events_.push({works_from + *every, Kind::saved, run, place_of(id)});
  }

  void signal(const Run& run) {
    JobState& job = jobs_[place_of(run.job)];
    const bool crashed_earlier = job.run == kNoRun || !run.stop || run.stop->reason.cause == StopCause::node_failed;
    if (crashed_earlier || job.signalled || job.over_at <= now_) return;
    job.signalled = true;
    job.over_at = now_ + scenario_.jobs[place_of(run.job)].request.grace;
    schedule_.runs[job.run].stop = now_;
    events_.push({job.over_at, Kind::run_over, job.run, place_of(run.job)});
  }

  void end_run(JobId id, Outcome outcome) {
    JobState& job = jobs_[place_of(id)];
    ScheduledRun& run = schedule_.runs[std::exchange(job.run, kNoRun)];
    if (!job.signalled) run.stop = now_;
    run.end = now_;
    run.outcome = outcome;
    if (outcome == Outcome::preempted) job.saves_on_signal = !scenario_.jobs[place_of(id)].checkpoint;
    if (outcome != Outcome::completed) job.done += work_kept(scenario_.jobs[place_of(id)], run);
    scheduler_->ended(id, now_, outcome == Outcome::completed);
    for (const auto* places : {&run.nodes, &run.role_nodes}) {
      for (const std::uint32_t node : *places) {
        --nodes_[node].runs;
        begin_repairs(nodes_[node]);
      }
    }
  }

  void strike(std::uint32_t place) {
    const Fault& fault = scenario_.faults[place];
    NodeState& node = nodes_[place_of(fault.node)];
    ++node.faults;
    node.awaiting_empty.push_back(place);
    const NodeSpec& spec = scenario_.nodes[place_of(fault.node)];
    scheduler_->set_service(spec, fault.kind == FaultKind::crash ? Service::down : Service::draining);
    if (fault.kind == FaultKind::crash) {
      for (const JobId job : scheduler_->jobs_on(spec)) end_run(job, Outcome::crashed);
    }
    begin_repairs(node);
  }

  void begin_repairs(NodeState& node) {
    if (node.runs > 0) return;
    for (const std::uint32_t fault : node.awaiting_empty) {
      events_.push({now_ + scenario_.faults[fault].repair, Kind::repaired, fault});
    }
    node.awaiting_empty.clear();
  }

  void repair(const Fault& fault) {
    const std::uint32_t place = place_of(fault.node);
    if (--nodes_[place].faults == 0) scheduler_->set_service(scenario_.nodes[place], Service::up);
  }

  const Scenario& scenario_;
  Scheduler core_;
  std::unique_ptr<SimulatedScheduler> scheduler_;
  Schedule schedule_;
  Time now_;
  Time next_pass_;
  std::vector<JobState> jobs_;
  std::vector<bool> may_give_up_;  // By job: until it is refused or first starts.
  std::vector<NodeState> nodes_;
  boost::unordered_flat_map<std::pair<std::string, std::string>, std::uint32_t> node_places_;
  std::vector<std::pair<Time, std::uint32_t>> arrivals_;   // The next one last,
  std::vector<std::pair<Time, std::uint32_t>> deadlines_;  // and so for the times at which jobs give up.
  boost::heap::d_ary_heap<Event, boost::heap::arity<4>, boost::heap::compare<std::greater<>>> events_;
};

}  // namespace

std::string_view name_of(Outcome outcome) {
  static constexpr std::array<std::string_view, 4> kNames{"completed", "preempted", "crashed", "running"};
  return kNames.at(std::to_underlying(outcome));
}

Schedule simulate(const Scenario& scenario, const Settings& settings, Time until, const Progress& progress,
                  const Onlooker& onlooker) {
  return Simulation{scenario, settings, until}.run(progress, onlooker);
}

}  // namespace bursar
