#include "script.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <sstream>
#include <stdexcept>
#include <utility>

#include "formats/durations.hpp"
#include "sim/baselines.hpp"

namespace bursar::testing {
namespace {

// "1:30", "1:30:15", or a duration.
Time parse_clock(const std::string& text) {
  if (text.find(':') == std::string::npos) return Time{parse_duration(text)};
  std::istringstream parts{text};
  Duration unit = std::chrono::hours{1};
  Time time{};
  for (std::string part; std::getline(parts, part, ':'); unit /= 60) time += std::stoi(part) * unit;
  return time;
}

double in_gpu_hours(Charge charge) { return static_cast<double>(charge) / kGpuHour; }

// "a" stands for itself, and for the jobs of a batch: a.1, a.2 and so on.
bool is_named(std::string_view name, std::string_view wanted) {
  return wanted == "all" || name == wanted || name.substr(0, name.find('.')) == wanted;
}

}  // namespace

// A command's words, and its key=value options.
class Script::Words {
 public:
  explicit Words(std::string_view line) {
    std::istringstream stream{std::string{line}};
    for (std::string word; stream >> word;) {
      const std::size_t equals = word.find('=');
      if (equals == std::string::npos || equals < 2) {
        words_.insert(words_.begin(), word);
      } else {
        options_[word.substr(0, equals)] = word.substr(equals + 1);
      }
    }
  }

  std::string next() {
    if (words_.empty()) throw std::invalid_argument("a word is missing");
    std::string word = std::move(words_.back());
    words_.pop_back();
    return word;
  }
  bool flag(const std::string& name) { return std::erase(words_, name) > 0; }
  std::string text(const std::string& key, std::string_view otherwise = "") {
    const auto option = options_.extract(key);
    return option ? option.mapped() : std::string{otherwise};
  }
  int number(const std::string& key, int otherwise) { return std::stoi(text(key, std::to_string(otherwise))); }
  Duration duration(const std::string& key, Duration otherwise) {
    const std::string written = text(key);
    return written.empty() ? otherwise : parse_duration(written);
  }
  Resources resources(int gpus) { return {number("gpus", gpus), 1000 * number("cpus", 0), 1024 * number("memory", 0)}; }
  void require_all_used() const {
    if (!words_.empty()) throw std::invalid_argument("unknown word " + words_.back());
    if (!options_.empty()) throw std::invalid_argument("unknown option " + options_.begin()->first);
  }

 private:
  std::vector<std::string> words_;  // The next one last.
  std::map<std::string, std::string> options_;
};

std::string Script::play(std::string_view line) {
  Words words{line};
  const std::string verb = words.next();
  std::string printed;
  if (verb == "new") {
    *this = Script{defect_};
    configure(words);
  } else if (verb == "nodes") {
    add_nodes(words);
  } else if (verb == "budget") {
    set_budget(words);
  } else if (verb == "submit") {
    printed = submit(words);
  } else if (verb == "until") {
    printed = run(words);
  } else if (verb == "why") {
    printed = why(words);
  } else if (verb == "shortfall") {
    printed = shortfall(words);
  } else if (verb == "queue") {
    printed = names_of(world().scheduler().queue());
  } else if (verb == "rivals") {
    printed = rivals(words);
  } else if (verb == "expect") {
    expect(words);
  } else if (verb == "mark") {
    mark_ = world().now();
  } else if (verb == "restart") {
    world().restart();
  } else if (verb == "reserve") {
    printed = reserve(words);
  } else if (verb == "shorten") {
    const ReservationId id = reservations_.at(words.next());
    world().end_reservation(id, parse_clock(words.next()));
  } else if (verb == "reserved") {
    printed = reserved_nodes(words);
  } else if (verb == "fate") {
    const auto stop = world().scheduler().planned_stop(job_named(words.next()));
    if (stop) printed = fmt::format("{} at {}\n", name_of(stop->reason.cause), clock_text(stop->at));
  } else if (verb == "occupy") {
    world().set_held_by_others(words.next(), words.number("gpu", 0));
  } else if (const std::string by = words.text("by"); verb == "drain" && !by.empty()) {
    const std::string node = words.next();
    const std::string back = words.text("until");
    std::vector<Maintenance> windows = world().scheduler().node(node).value().maintenance;
    windows.push_back({parse_clock(by), back.empty() ? kNever : parse_clock(back)});
    world().set_maintenance(node, std::move(windows));
  } else {
    act(verb, words.next());
  }
  words.require_all_used();
  return printed;
}

void Script::play_all(const std::string& commands) {
  std::istringstream lines{commands};
  for (std::string line; std::getline(lines, line, ';');) play(line);
}

void Script::configure(Words& words) {
  settings_ = with_policy({}, policy_named(words.text("policy", "bursar")).value());
  settings_.debug_nodes = words.number("debug_nodes_percent", 2) / 100.0;
  settings_.window = words.duration("window", settings_.window);
  settings_.rates["b200"] = 2 * kOneGpu;
  world_.emplace(settings_, words.duration("launch", {}), defect_);
}

void Script::add_nodes(Words& words) {
  const int count = std::stoi(words.next());
  NodeSpec node{.cluster = words.text("cluster", kDefaultCluster),
                .resources = words.resources(8),
                .gpu_type = words.text("type"),
                .rack = words.text("rack"),
                .gpu_memory_mib = 1024 * words.number("gpu_memory", 0),
                .gpu_size = kOneGpu / words.number("instances", 1)};
  const std::size_t before = world().scheduler().nodes().size();
  for (int added = 1; added <= count; ++added) {
    node.name = fmt::format("n{}", before + added);
    world().add_node(node);
  }
}

void Script::set_budget(Words& words) {
  const std::string path = words.next();
  auto budget = std::ranges::find(budgets_, path, &Budget::path);
  if (budget == budgets_.end()) budget = budgets_.insert(budget, {static_cast<BudgetId>(budgets_.size() + 1), path});
  Allocation& allocation = budget->allocations[words.text("cluster")];
  allocation.share.millionths = words.number("share", 1) * Share::kOne;
  if (const int cap = words.number("max_gpus", -1); cap >= 0) allocation.max_gpus = cap;
  if (const int cap = words.number("max_gpus_per_person", -1); cap >= 0) allocation.max_gpus_per_person = cap;
  budget->exhausted = words.flag("exhausted");
  world().set_budgets(BudgetTree::make(budgets_).value());
}

std::string Script::submit(Words& words) {
  const std::string name = words.next();
  const std::string path = words.next();
  Work work{.endless = words.flag("endless"),
            .frozen_mib = 1024 * words.number("frozen", 0),
            .in_use = words.flag("in_use"),
            .ignores_kill = words.flag("ignores_kill")};
  work.left = words.duration("work", work.left);
  work.saves_every = words.duration("saves", {});
  work.request = {.budget = budget_named(path),
                  .nodes = words.number("nodes", 1),
                  .max_nodes = words.number("max_nodes", 0),
                  .each = words.resources(1),
                  .gpu_memory_mib = 1024 * words.number("gpu_memory", 0),
                  .gpu_type = words.text("type"),
                  .min_runtime = words.flag("free") ? Duration{} : words.duration("min", std::chrono::hours{1}),
                  .grace = words.duration("grace", {}),
                  .restart = words.duration("restart", {}),
                  .priority = words.number("priority", 0),
                  .first = words.flag("first"),
                  .resume = !words.flag("no_resume"),
                  .idle_only = words.flag("idle_only")};
  if (const std::string named = words.text("reservation"); !named.empty())
    work.request.reservation = reservations_.at(named);
  if (const int gpus = words.number("leader", 0); gpus > 0) work.request.roles.push_back({.each = {.gpus = gpus}});
  if (const int cpus = words.number("launcher", 0); cpus > 0)
    work.request.roles.push_back({.each = {.millicpus = 1000 * cpus}});
  const std::string person = words.text("person", path);
  const int people = words.number("people", 1);
  const int count = words.number("count", 1);
  std::string printed;
  for (int number = 1; number <= count; ++number) {
    work.name = count == 1 ? name : fmt::format("{}.{}", name, number);
    work.request.person = people == 1 ? person : fmt::format("{}{}", person, number % people);
    const auto admission = world().submit(work);
    if (!admission) printed += "refused: " + admission.error().message + "\n";
    if (admission && admission->no_share) printed += "runs as free\n";
    if (admission && admission->never_covered) printed += "can never be covered\n";
  }
  return printed;
}

std::string Script::reserve(Words& words) {
  const auto id =
      reservations_.try_emplace(words.next(), static_cast<ReservationId>(reservations_.size())).first->second;
  const auto promise = world().reserve({.id = id,
                                        .budget = budget_named(words.next()),
                                        .gpus = words.number("gpus", 8),
                                        .begin = parse_clock(words.text("from")),
                                        .end = parse_clock(words.text("to"))});
  if (promise) return "promised from " + clock_text(promise->terms.begin) + "\n";
  return promise.error().earliest ? "not before " + clock_text(*promise.error().earliest) + "\n"
                                  : promise.error().message + "\n";
}

std::string Script::reserved_nodes(Words& words) {
  std::string printed;
  const ReservationStatus status = world().scheduler().reservation(reservations_.at(words.next())).value();
  for (const ReservedNode& node : status.nodes)
    printed += fmt::format("{} from {}\n", node.name, clock_text(node.from));
  return printed;
}

std::string Script::run(Words& words) {
  const Time end = parse_clock(words.next());
  const std::string only = words.text("of", "all");
  world().run_until(end, words.duration("tick", kNever - Time{}));
  std::string printed;
  for (; events_told_ < world().events().size(); ++events_told_) {
    const Event& event = world().events()[events_told_];
    if (is_named(event.job, only)) printed += fmt::format("{} {} {}\n", clock_text(event.time), event.job, event.text);
  }
  return printed;
}

std::string Script::why(Words& words) {
  const WaitReason reason = world().scheduler().wait_reason(job_named(words.next()));
  return fmt::format("{}{}\n", name_of(reason.cause), reason.until ? " until " + clock_text(*reason.until) : "");
}

std::string Script::shortfall(Words& words) {
  const Scheduler& scheduler = world().scheduler();
  const WaitExplanation facts = scheduler.explain_wait(job_named(words.next()));
  if (facts.covered) return "";
  return fmt::format("{} by {:.0f}\n", scheduler.budgets().find(facts.short_budget)->path,
                     in_gpu_hours(facts.short_by));
}

std::string Script::rivals(Words& words) {
  std::string printed;
  for (const BudgetId budget : world().scheduler().exposure(job_named(words.next())).outranked_by) {
    printed += world().scheduler().budgets().find(budget)->path + "\n";
  }
  return printed;
}

std::string Script::names_of(const std::vector<JobId>& jobs) {
  std::string printed;
  for (const JobId job : jobs) printed += world().jobs().at(static_cast<std::size_t>(job)).name + "\n";
  return printed;
}

void Script::expect(Words& words) {
  const std::string what = words.next();
  const std::string subject = words.next();
  const double found = measure(what, subject, words.text("cluster", kDefaultCluster));
  const std::string relation = words.next();
  const double wanted = std::stod(words.next());
  const bool holds = (relation.contains('=') && std::abs(found - wanted) < 1e-9) ||
                     (relation.starts_with('<') && found < wanted) || (relation.starts_with('>') && found > wanted);
  if (!holds) throw std::runtime_error(fmt::format("it is {}", found));
}

void Script::act(const std::string& verb, const std::string& subject) {
  static const std::map<std::string, Service> services{
      {"drain", Service::draining}, {"crash", Service::down}, {"repair", Service::up}};
  if (verb == "cancel") {
    world().cancel(job_named(subject));
  } else if (verb == "prioritise") {
    JobRequest job = *world().scheduler().request(job_named(subject));
    ++job.priority;
    world().update(job);
  } else if (verb == "thaw") {
    world().end_suspension(job_named(subject));
  } else if (verb == "refund") {
    world().stop_and_refund(job_named(subject));
  } else if (services.contains(verb)) {
    world().set_service(subject, services.at(verb));
  } else {
    throw std::invalid_argument("unknown command " + verb);
  }
}

double Script::measure(const std::string& what, const std::string& subject, const std::string& cluster) {
  if (what == "held") return gpu_hours_since_mark(subject, false);
  if (what == "percent") return 100 * gpu_hours_since_mark(subject, true) / gpu_hours_since_mark("all", true);
  static const std::map<std::string, std::string> phrases{
      {"starts", "starts"}, {"stops", "is stopped"}, {"completions", "completes"}, {"bookings", "is booked"}};
  if (phrases.contains(what)) {
    return static_cast<double>(std::ranges::count_if(world().events(), [&](const Event& event) {
      return event.time >= mark_ && is_named(event.job, subject) && event.text.starts_with(phrases.at(what));
    }));
  }
  const std::vector<BudgetStatus> statuses = world().scheduler().budget_statuses(cluster);
  const BudgetStatus& status = *std::ranges::find(statuses, budget_named(subject), &BudgetStatus::budget);
  Charge harm = 0;
  for (const Harm& each : world().harms()) harm += each.budget == status.budget ? each.amount : 0;
  const std::map<std::string, double> figures{{"used", in_gpu_hours(status.used)},
                                              {"harm", in_gpu_hours(harm)},
                                              {"promised", in_gpu_hours(status.promised)},
                                              {"allotment", in_gpu_hours(status.allotment)},
                                              {"standing", status.standing},
                                              {"holding", static_cast<double>(status.holding) / kOneGpu}};
  if (!figures.contains(what)) throw std::invalid_argument("unknown measure " + what);
  return figures.at(what);
}

double Script::gpu_hours_since_mark(const std::string& subject, bool funded_only) {
  Charge total = 0;
  for (const Run& run : world().runs()) {
    if (!is_named(world().jobs().at(static_cast<std::size_t>(run.job)).name, subject)) continue;
    const Duration held = run.end.value_or(world().now()) - std::max(run.start, mark_);
    if (held > Duration::zero() && (run.funded || !funded_only)) total += run.gpus * kOneGpu * held.count();
  }
  return in_gpu_hours(total);
}

World& Script::world() {
  if (!world_) throw std::invalid_argument("a scenario begins with `new`");
  return *world_;
}

JobId Script::job_named(const std::string& name) {
  const auto job = std::ranges::find(world().jobs(), name, &Work::name);
  if (job == world().jobs().end()) throw std::invalid_argument("unknown job " + name);
  return job->request.id;
}

BudgetId Script::budget_named(const std::string& path) const {
  const auto budget = std::ranges::find(budgets_, path, &Budget::path);
  if (budget == budgets_.end()) throw std::invalid_argument("unknown budget " + path);
  return budget->id;
}

}  // namespace bursar::testing
