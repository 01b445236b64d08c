// Random work, faults and changes. The World's Checker looks at every turn.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <exception>
#include <initializer_list>
#include <memory>
#include <random>
#include <span>
#include <stdexcept>
#include <string>
#include <tuple>
#include <vector>

#include "world.hpp"

namespace bursar::testing {
namespace {

using namespace std::chrono_literals;

class RandomLab {
 public:
  explicit RandomLab(unsigned seed) : random_(seed), world_{random_settings(), one_of<Duration>({0s, 0s, 0s, 2s})} {
    const int clusters = one_of({1, 1, 2});
    const int nodes = 2 + below(7);
    for (int number = 0; number < nodes; ++number) {
      nodes_.push_back(fmt::format("n{}", number));
      world_.add_node(
          {.name = nodes_.back(),
           .cluster = fmt::format("c{}", number % clusters),
           .resources = {.gpus = one_of({8, 8, 8, 4}), .millicpus = 64'000, .memory_mib = one_of({0, 1024})},
           .gpu_type = one_of({"h100", "h100", "b200"}),
           .rack = fmt::format("r{}", below(3)),
           .gpu_memory_mib = one_of({0, 0, 80'000})});
    }
    const int caps_in = one_of({2, 10, 10});
    for (const char* path : {"a", "a/x", "a/y", "b", "c"}) {
      Allocation allocation{.share = {.millionths = (1 + below(4)) * Share::kOne}};
      if (below(caps_in) == 0) allocation.max_gpus = 8 + below(16);
      if (below(2 * caps_in) == 0) allocation.max_gpus_per_person = 8 + below(8);
      budgets_.push_back(
          {.id = static_cast<BudgetId>(budgets_.size()), .path = path, .allocations = {{"", allocation}}});
    }
    world_.set_budgets(BudgetTree::make(budgets_).value());
  }

  void live(int steps) {
    for (int step = 0; step < steps; ++step) {
      act();
      if (below(3) > 0) world_.run_until(world_.now() + one_of<Duration>({0s, 1s, 20s, 3min, 10min, 25min, 2h}));
    }
  }

  // The nodes and the live jobs, for a failure's message.
  [[nodiscard]] std::string state() const {
    std::string text = " at " + clock_text(world_.now());
    for (const NodeStatus& node : scheduler().nodes()) {
      text += fmt::format("\n  {} of {}: {} {} GPUs of {} MiB, {} MiB, {}, {} booked, {} reserved, {} windows",
                          node.spec.name, node.spec.cluster, node.spec.resources.gpus, node.spec.gpu_type,
                          node.spec.gpu_memory_mib, node.spec.resources.memory_mib, name_of(node.service),
                          node.booked_for.size(), node.reserved_for.size(), node.maintenance.size());
    }
    for (const Work& work : world_.jobs()) {
      const JobRequest* job = scheduler().request(work.request.id);
      if (job == nullptr) continue;
      const auto run = scheduler().run(job->id);
      text += fmt::format(
          "\n  job {} of budget {}: {} × {} GPUs, {} MiB of one, {} CPUs, {} MiB, {} roles, {} + {}{}{}: {}", work.name,
          std::to_underlying(job->budget), job->nodes, job->each.gpus, job->gpu_memory_mib, job->each.millicpus / 1000,
          job->each.memory_mib, job->roles.size(), clock_text(Time{job->min_runtime}), clock_text(Time{job->grace}),
          job->reservation ? ", reserved" : "", scheduler().suspension(job->id) ? ", suspended" : "",
          run ? fmt::format("on {} since {}", fmt::join(run->nodes, " "), clock_text(run->start))
              : std::string{name_of(scheduler().wait_reason(job->id).cause)});
    }
    return text;
  }

  [[nodiscard]] const Scheduler& scheduler() const { return world_.scheduler(); }
  [[nodiscard]] const std::vector<Event>& events() const { return world_.events(); }

 private:
  int below(int limit) { return static_cast<int>(random_() % static_cast<unsigned>(limit)); }
  template <typename Value>
  Value one_of(std::initializer_list<Value> values) {
    return values.begin()[below(static_cast<int>(values.size()))];
  }
  template <typename Value>
  Value pick(const std::vector<Value>& values) {
    return values[static_cast<std::size_t>(below(static_cast<int>(values.size())))];
  }

  Settings random_settings() {
    Settings settings{.window = one_of<Duration>({24h, 168h}), .debug_nodes = one_of({0.0, 0.0, 0.3})};
    settings.book_uncovered_after = one_of<Duration>({2h, 40h});
    settings.rebook_after = one_of<Duration>({0s, 4h});
    settings.rates["b200"] = 2200;
    return settings;
  }

  void act() {
    const int roll = below(100);
    const std::vector<JobId> waiting = world_.scheduler().queue();
    const std::vector<JobId> running = world_.scheduler().running();
    if (roll < 6) {
      change_a_reservation();
    } else if (roll < 7 && !waiting.empty()) {
      world_.end_suspension(pick(waiting));
    } else if (roll < 66 && waiting.size() < 20) {
      std::ignore = world_.submit(random_work());  // Some are impossible on purpose.
    } else if (roll < 72 && !waiting.empty()) {
      world_.cancel(pick(waiting));
    } else if (roll < 76 && !running.empty()) {
      world_.cancel(pick(running));
    } else if (roll < 78 && !running.empty()) {
      world_.stop_and_refund(pick(running));
    } else if (roll < 82 && !waiting.empty()) {
      JobRequest job = *world_.scheduler().request(pick(waiting));
      job.priority = below(3);
      job.budget = pick(budgets_).id;
      world_.update(job);
    } else if (roll < 93) {
      change_a_node();
    } else if (roll < 97) {
      pick_budget().allocations[""].share.millionths = below(5) * Share::kOne;
      pick_budget().exhausted = below(8) == 0;
      world_.set_budgets(BudgetTree::make(budgets_).value());
    } else {
      world_.restart();
    }
  }

  Budget& pick_budget() { return budgets_[static_cast<std::size_t>(below(static_cast<int>(budgets_.size())))]; }

  void change_a_reservation() {
    if (!reservations_.empty() && below(4) == 0) {
      world_.end_reservation(pick(reservations_), world_.now() + one_of<Duration>({0s, 1h}));
      return;
    }
    Reservation wanted{.id = static_cast<ReservationId>(reservations_.size()),
                       .budget = pick(budgets_).id,
                       .person = "p0",
                       .gpus = one_of({2, 4, 8, 16}),
                       .begin = world_.now() + one_of<Duration>({0s, 30min, 3h, 12h})};
    const auto length = one_of<Duration>({20min, 3h, 12h});
    wanted.end = wanted.begin + length;
    auto promise = world_.reserve(wanted);
    if (!promise && promise.error().earliest) {
      wanted.begin = *promise.error().earliest;
      wanted.end = wanted.begin + length;
      promise = world_.reserve(wanted);
      if (!promise) throw std::logic_error("the earliest time that was offered cannot be kept");
    }
    if (promise) reservations_.push_back(wanted.id);
  }

  void change_a_node() {
    const std::string node = pick(nodes_);
    if (world_.scheduler().node(node)->service != Service::up) {
      world_.set_maintenance(node, {});
      world_.set_service(node, Service::up);
    } else if (const int roll = below(6); roll == 0) {
      const Time begin = world_.now() + 9h;
      world_.set_maintenance(node, {{begin, begin + 2h}, {begin + 12h, one_of({begin + 13h, kNever})}});
    } else if (roll < 3) {
      world_.set_service(node, roll == 1 ? Service::draining : Service::down);
    }
  }

  Work random_work() {
    JobRequest job{.person = fmt::format("p{}", below(3)),
                   .budget = pick(budgets_).id,
                   .nodes = one_of({1, 1, 1, 1, 2, 3}),
                   .max_nodes = one_of({0, 0, 0, 0, 4}),
                   .each = {.gpus = one_of({0, 1, 1, 1, 2, 4, 4, 8, 8}),
                            .millicpus = one_of({0, 0, 0, 24'000}),
                            .memory_mib = one_of({0, 0, 0, 400})},
                   .gpu_type = one_of({"", "", "", "mixed", "h100"}),
                   .min_runtime = one_of<Duration>({0s, 0s, 1s, 10min, 15min, 1h, 4h, 8h}),
                   .grace = one_of<Duration>({0s, 10s, 1min}),
                   .restart = one_of<Duration>({0s, 1min}),
                   .priority = one_of({0, 0, 0, 1}),
                   .first = below(30) == 0,
                   .resume = below(10) > 0};
    if (job.min_runtime > 0s && below(5) == 0) job.grace = 5min;
    if (below(15) == 0)
      job.allowed_nodes = std::make_shared<std::vector<std::string>>(std::vector{pick(nodes_), pick(nodes_)});
    if (!reservations_.empty() && below(5) == 0) job.reservation = reservations_.back();
    if (const int roll = below(12); roll < 2 && job.gpus() == 1 && job.max_nodes == 0) {
      job.gpu_memory_mib = one_of({10'000, 30'000, 50'000});
    } else if (roll == 2 && job.max_nodes == 0) {
      job.roles = {{.count = one_of({1, 2}), .each = {.gpus = one_of({0, 0, 2}), .millicpus = 8'000}}};
    } else if (roll < 5 && job.each.gpus == 1) {
      job.nodes = 1;
      job.max_nodes = 0;
      job.gpu_memory_mib = 20'000;
    }
    const bool can_freeze = job.most_nodes() == 1 && job.roles.empty() && below(4) == 0;
    const int frozen_mib = can_freeze ? job.each.memory_mib + 100 : 0;
    return {.name = std::to_string(world_.jobs().size()),
            .request = std::move(job),
            .left = one_of<Duration>({1s, 5min, 40min, 3h, 12h, 60h}),
            .saves_every = one_of<Duration>({0s, 0s, 25min}),
            .frozen_mib = frozen_mib,
            .in_use = below(8) == 0};
  }

  std::mt19937 random_;
  World world_;
  std::vector<std::string> nodes_;
  std::vector<Budget> budgets_;
  std::vector<ReservationId> reservations_;
};

unsigned from_environment(const char* name, unsigned otherwise) {
  const char* written = std::getenv(name);
  return written == nullptr ? otherwise : static_cast<unsigned>(std::stoul(written));
}

void expect_every_rule_kept(unsigned seed) {
  RandomLab lab{seed};
  try {
    lab.live(150);
    EXPECT_FALSE(lab.events().empty()) << "seed " << seed;
  } catch (const std::exception& error) {
    std::string last_events;
    for (const Event& event : std::span{lab.events()}.last(std::min<std::size_t>(12, lab.events().size()))) {
      last_events += fmt::format("\n  {} job {} {}", clock_text(event.time), event.job, event.text);
    }
    ADD_FAILURE() << "seed " << seed << ": " << error.what() << lab.state() << last_events;
  }
}

// BURSAR_FIRST_SEED and BURSAR_SEEDS choose other seeds, or more.
TEST(RandomLabs, KeepEveryRule) {
  const unsigned first = from_environment("BURSAR_FIRST_SEED", 1);
  for (unsigned seed = first; seed < first + from_environment("BURSAR_SEEDS", 20); ++seed) expect_every_rule_kept(seed);
}

TEST(RandomLabs, ARestartDelaysNoJobThatClearsItsRoomUnderACap) {
  for (const unsigned seed : {4858, 21898, 103970}) expect_every_rule_kept(seed);
}

TEST(RandomLabs, SuspendedJobsBesideAReservationBreakNoBooking) {
  for (const unsigned seed : {10666, 30742}) expect_every_rule_kept(seed);
}

TEST(RandomLabs, ARestartGivesAJobThatClearsItsRoomTheSameGpus) {
  for (const unsigned seed : {45036, 54140, 57657}) expect_every_rule_kept(seed);
}

TEST(RandomLabs, ABookedJobBesideAReservationIsNeitherEarlyNorLate) {
  for (const unsigned seed : {210404, 605975, 717786}) expect_every_rule_kept(seed);
}

TEST(RandomLabs, APartTakesNoIdleGpuOfAReservation) { expect_every_rule_kept(819187); }

TEST(RandomLabs, AReservationTakesTheNodeThatAnotherLeaves) { expect_every_rule_kept(711375); }

TEST(RandomLabs, AFreeJobTakesTheRoomThatABookingNoLongerNeeds) { expect_every_rule_kept(701076); }

TEST(RandomLabs, AParentsOwnJobsCanBeOverdrawn) {
  for (const unsigned seed : {54971, 210482}) expect_every_rule_kept(seed);
}

Scheduler after_trying_all(Scheduler scheduler) {
  for (bool decided = true; decided;) {
    scheduler.set_settings(scheduler.settings());  // Every line is then due.
    const Plan plan = scheduler.pass();
    decided = !plan.starts.empty() || !plan.bookings.empty();
  }
  return scheduler;
}

// A pass looks only where its filters say that a job might fit. The reason for a wait is found without them.
TEST(RandomLabs, APassSkipsNoJobThatFits) {
  for (unsigned seed = 1; seed <= 10; ++seed) {
    RandomLab lab{seed};
    for (int step = 0; step < 80; ++step) {
      lab.live(1);
      const Scheduler scheduler = after_trying_all(lab.scheduler());
      for (const JobId job : scheduler.queue()) {
        ASSERT_NE(scheduler.wait_reason(job).cause, WaitCause::next_pass) << "seed " << seed << ", step " << step;
      }
    }
  }
}

// When a run ends, a pass looks only at the budgets and lines that might use its nodes.
TEST(RandomLabs, FreedRoomGoesToTheSameJobAsIfAllWereTried) {
  int compared = 0;
  for (unsigned seed = 1; seed <= 10; ++seed) {
    RandomLab lab{seed};
    for (int step = 0; step < 80; ++step) {
      lab.live(1);
      const Scheduler settled = after_trying_all(lab.scheduler());
      for (const NodeStatus& node : settled.nodes()) {
        if (node.jobs.empty() || !settled.run(node.jobs.front())) continue;
        Scheduler filtered = settled;
        filtered.ended(node.jobs.front(), settled.now(), true);
        Scheduler thorough = filtered;
        thorough.set_settings(thorough.settings());
        const Plan plan = thorough.pass();
        // Elsewhere, the end may have changed who may stop whom, which waits for the next review.
        if (plan.starts.empty() || plan.starts.front().nodes != std::vector{node.spec.name}) continue;
        if (!plan.stops.empty() || !plan.bookings.empty()) continue;
        const auto starts = filtered.pass().starts;
        ASSERT_TRUE(!starts.empty() && starts.front().job == plan.starts.front().job) << seed << ", step " << step;
        ++compared;
      }
    }
  }
  EXPECT_GT(compared, 100);
}

TEST(RandomLabs, TheSameInputsGiveTheSameDecisions) {
  RandomLab once{7};
  RandomLab again{7};
  once.live(100);
  again.live(100);
  EXPECT_TRUE(once.events() == again.events());
}

}  // namespace
}  // namespace bursar::testing
