#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "world.hpp"

namespace bursar::testing {

// Plays the commands of a text scenario, which scenarios/README.md describes. Throws on one that it does not know.
class Script {
 public:
  explicit Script(Defect defect = {}) : defect_(std::move(defect)) {}

  std::string play(std::string_view line);     // Returns what the command prints.
  void play_all(const std::string& commands);  // Separated by semicolons.

  // As `expect` has them.
  [[nodiscard]] double measure(const std::string& what, const std::string& subject,
                               const std::string& cluster = std::string{kDefaultCluster});

 private:
  class Words;

  void configure(Words& words);
  void add_nodes(Words& words);
  void set_budget(Words& words);
  std::string submit(Words& words);
  std::string reserve(Words& words);
  std::string reserved_nodes(Words& words);
  std::string run(Words& words);
  std::string why(Words& words);
  std::string shortfall(Words& words);
  std::string rivals(Words& words);
  std::string names_of(const std::vector<JobId>& jobs);
  void expect(Words& words);
  void act(const std::string& verb, const std::string& subject);

  World& world();
  [[nodiscard]] JobId job_named(const std::string& name);
  [[nodiscard]] BudgetId budget_named(const std::string& path) const;
  [[nodiscard]] double gpu_hours_since_mark(const std::string& subject, bool funded_only);

  Defect defect_;
  Settings settings_;
  std::optional<World> world_;
  std::vector<Budget> budgets_;
  std::map<std::string, ReservationId> reservations_;
  std::size_t events_told_ = 0;
  Time mark_;
};

}  // namespace bursar::testing
