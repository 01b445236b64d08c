#include "formats/history/scenario_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>
#include <string>
#include <tuple>
#include <utility>

#include "formats/budgets_file.hpp"
#include "formats/csv_rows.hpp"
#include "formats/durations.hpp"
#include "formats/history/budget_plan.hpp"
#include "formats/history/machines.hpp"
#include "formats/input_error.hpp"
#include "formats/output_file.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

struct BySubmission {
  bool operator()(const PastRun& left, const PastRun& right) const {
    if (left.submit != right.submit) return left.submit < right.submit;
    return std::tuple{left.name().size(), left.name(), left.namesakes} <
           std::tuple{right.name().size(), right.name(), right.namesakes};
  }
};

std::string blank_if_zero(std::int64_t number) { return number == 0 ? std::string{} : std::to_string(number); }

std::string nodes_csv(const std::vector<NodeSpec>& nodes, bool several_clusters) {
  std::string text = "node,gpus,gpu_type,cluster,cpus,memory\n";
  for (const NodeSpec& node : nodes) {
    text += fmt::format("{},{},{},{},{},{}\n", spreadsheet_cell(node.name), node.resources.gpus,
                        spreadsheet_cell(node.gpu_type), several_clusters ? spreadsheet_cell(node.cluster) : "",
                        blank_if_zero(node.resources.millicpus / 1000), blank_if_zero(node.resources.memory_mib));
  }
  return text;
}

class ScenarioWriter {
 public:
  ScenarioWriter(History& history, ReplayTerms terms) : history_{history}, terms_{std::move(terms)} {}

  WrittenScenario write(const std::filesystem::path& folder) {
    gather();
    settle_nodes();
    settle_budgets();
    OutputFile jobs{folder / "jobs.csv"};
    write_jobs(jobs);
    write_text_file(folder / "nodes.csv", nodes_csv(terms_.nodes, clusters_.size() > 1));
    write_text_file(folder / "budgets.csv", budgets_csv(plan_.budgets));
    jobs.finish();
    written_.nodes = terms_.nodes.size();
    written_.budgets = plan_.budgets.size();
    for (const NodeSpec& node : terms_.nodes) written_.gpus += node.resources.gpus;
    return written_;
  }

 private:
  [[nodiscard]] std::string user_named(NameId user) const { return user == 0 ? "unknown" : history_.name(user); }
  [[nodiscard]] std::string account_of(NameId account, NameId user) const {
    if (account == 0) return user_named(user);
    return account == divided_ ? history_.name(account) + '/' + user_named(user) : history_.name(account);
  }

  void gather() {
    std::size_t without_account = 0;
    std::size_t without_gpus = 0;
    const auto take_run = [this](const PastRun& run) {
      if (terms_.nodes.empty()) guesser_.see(run);
    };
    history_.merge_runs(take_run, [&](const PastRun& job) {
      jobs_.add(job);
      clusters_.insert(job.cluster);
      used_[job.account][job.user] += static_cast<double>(job.gpus) * static_cast<double>(job.duration);
      without_account += job.account == 0 ? 1 : 0;
      without_gpus += job.gpus == 0 ? 1 : 0;
    });
    if (without_account > 0) {
      history_.assume(fmt::format("With no account, their user is their budget: {}.", counted(without_account, "job")));
    }
    if (without_gpus == history_.counts().jobs) {
      history_.assume(
          "No job held a GPU. Slurm records them only with AccountingStorageTRES=gres/gpu; "
          "--cpus-as-gpus replays CPUs instead.");
    } else if (without_gpus > 0) {
      history_.assume(
          fmt::format("Held no GPU, so they take no room and count in no wait: {}.", counted(without_gpus, "job")));
    }
  }

  void settle_nodes() {
    if (terms_.nodes.empty()) {
      terms_.nodes = guesser_.guess(history_, terms_.gpus_per_node);
    } else if (clusters_.size() > 1) {
      throw InputError{
          "--nodes describes one cluster, and this history has several; take one at a time with `sacct -M`"};
    } else {
      for (NodeSpec& node : terms_.nodes) node.cluster = cluster_label(history_.name(*clusters_.begin()));
    }
  }

  // Many sites put everyone in one account or group. As one budget, it leaves fair share nobody to be fair between.
  void divide_catch_all_account() {
    constexpr std::size_t kFewestPeople = 5;
    std::set<NameId> people;
    for (const auto& [account, users] : used_) {
      for (const auto& [user, seconds] : users) people.insert(user);
    }
    const auto& [largest, members] =
        *std::ranges::max_element(used_, {}, [](const auto& each) { return each.second.size(); });
    if (largest == 0 || members.size() < 2 || 10 * members.size() < 9 * people.size()) return;
    const std::string fact =
        fmt::format("{} of the {} people are in {}", members.size(), people.size(), history_.name(largest));
    if (terms_.shares || members.size() < kFewestPeople) {
      history_.assume(fact + ". The fairshare baseline is not fair between the people of one budget, as bursar is.");
    } else {
      divided_ = largest;
      history_.assume(fact + ", so each has a budget below it, for fair share to be fair between.");
    }
  }

  void settle_budgets() {
    divide_catch_all_account();
    GpuSecondsByAccount used;
    for (const auto& [account, users] : used_) {
      for (const auto& [user, seconds] : users) used[account_of(account, user)] += seconds;
    }
    std::optional<Accounts> accounts;
    if (terms_.shares) accounts = read_accounts(std::move(*terms_.shares), history_.name(*clusters_.begin()));
    plan_ = plan_budgets(used, accounts);
    for (std::string& assumption : plan_.assumptions) history_.assume(std::move(assumption));
  }

  void write_jobs(OutputFile& file) {
    file.write(
        "job,user,budget,submit,nodes,gpus_per_node,duration,min_runtime,grace,restart,cluster,gpu_type,cpus,"
        "memory,recorded_wait,time_limit\n");
    Shaper shaper{terms_.nodes, history_};
    bool first = true;
    jobs_.drain([&](const PastRun& job) {
      if (std::exchange(first, false)) written_.first_submit = job.submit;
      written_.last_submit = job.submit;
      write_job(file, job, shaper.shape_of(job));
    });
    shaper.say_what_was_assumed(history_);
    history_.assume(fmt::format(
        "Every job can resume, at a cost of {}. Its grace is {}, and its minimum runtime is {} "
        "or its time limit.",
        format_duration(terms_.restart), format_duration(terms_.grace), format_duration(terms_.min_runtime)));
  }

  void write_job(OutputFile& file, const PastRun& job, const Shape& shape) const {
    constexpr Seconds kLongestFreeGrace = 60;
    const Seconds usual = job.free ? 0 : whole_seconds(terms_.min_runtime);
    const Seconds min_runtime = job.time_limit > 0 ? std::min(usual, job.time_limit) : usual;
    const Seconds grace = whole_seconds(terms_.grace);
    const std::string id =
        job.namesakes == 0 ? std::string{job.name()} : fmt::format("{}~{}", job.name(), job.namesakes + 1);
    file.print("{},{},{},{},{},{},{},{},{},{},{},{},{},{},{},{}\n", spreadsheet_cell(id),
               spreadsheet_cell(user_named(job.user)),
               spreadsheet_cell(plan_.leaf_of.find(account_of(job.account, job.user))->second),
               job.submit - written_.first_submit, shape.nodes, shape.each.gpus, job.duration, min_runtime,
               min_runtime == 0 ? std::min(grace, kLongestFreeGrace) : grace, whole_seconds(terms_.restart),
               clusters_.size() > 1 ? spreadsheet_cell(cluster_label(history_.name(job.cluster))) : "",
               spreadsheet_cell(shape.gpu_type), blank_if_zero(shape.each.millicpus / 1000),
               blank_if_zero(shape.each.memory_mib), job.wait_known ? std::to_string(job.start - job.submit) : "",
               blank_if_zero(job.time_limit));
  }

  History& history_;
  ReplayTerms terms_;
  SpillSorter<PastRun, BySubmission> jobs_;
  NodeGuesser guesser_;
  std::set<NameId> clusters_;
  std::map<NameId, std::map<NameId, double>> used_;  // GPU-seconds, by account and user.
  NameId divided_ = 0;                               // An account whose people each have a budget.
  BudgetPlan plan_;
  WrittenScenario written_;
};

}  // namespace

WrittenScenario write_scenario(History& history, ReplayTerms terms, const std::filesystem::path& folder) {
  return ScenarioWriter{history, std::move(terms)}.write(folder);
}

}  // namespace bursar::history
