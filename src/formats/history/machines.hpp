#pragma once

// The nodes of a replay, and how each job is laid out on them.

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/node.hpp"
#include "formats/history/history.hpp"

namespace bursar::history {

// Infers a cluster from what ran on it: of each GPU type, as many as were ever held at once.
class NodeGuesser {
 public:
  void see(const PastRun& run);
  std::vector<NodeSpec> guess(History& history, std::optional<int> gpus_per_node);

 private:
  using PoolKey = std::pair<NameId, NameId>;  // Cluster and GPU type.
  struct Pool {
    std::int64_t widest = 0;  // The most GPUs that a job had on one node.
    std::int64_t most_nodes = 0;
    std::int64_t held = 0;
    std::int64_t peak = 0;
  };
  struct Change {
    Seconds time = 0;
    std::int32_t gpus = 0;
    NameId cluster = 0;
    NameId gpu_type = 0;

    auto operator<=>(const Change&) const = default;
  };

  std::map<PoolKey, Pool> pools_;
  SpillSorter<Change> changes_;
};

struct Shape {
  std::int64_t nodes = 1;
  Resources each;
  std::string_view gpu_type;
};

// A job that ran must be able to run again, though nodes have changed since, and Slurm may spread a job unevenly.
class Shaper {
 public:
  Shaper(const std::vector<NodeSpec>& nodes, const History& history);
  Shape shape_of(const PastRun& job);
  void say_what_was_assumed(History& history) const;

 private:
  struct Kind {
    std::string cluster;
    std::string gpu_type;
    Resources resources;

    auto operator<=>(const Kind&) const = default;
  };

  [[nodiscard]] bool fits(const Shape& shape, std::string_view cluster) const;
  [[nodiscard]] std::optional<Shape> spread(const PastRun& job, std::string_view gpu_type) const;

  const History& history_;
  std::map<Kind, std::int64_t> kinds_;
  std::int32_t widest_ = 1;
  bool rations_ = false;
  std::size_t reshaped_ = 0;
  std::size_t untyped_ = 0;
  std::size_t too_large_ = 0;
};

// The name that a scenario gives a cluster, which a list of clusters must not split.
std::string cluster_label(std::string_view name);

}  // namespace bursar::history
