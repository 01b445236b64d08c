#include "formats/history/machines.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <set>

#include "formats/input_error.hpp"
#include "formats/text.hpp"

namespace bursar::history {
namespace {

constexpr std::int64_t kUsualGpusPerNode = 8;
constexpr std::int64_t kWidestNode = 1024;
constexpr std::int64_t kMostGuessedNodes = 1'000'000;

std::int64_t divided_up(std::int64_t whole, std::int64_t parts) { return (whole + parts - 1) / parts; }

int likely_width(const DeclaredSize& declared, std::int64_t gpus, std::int64_t widest_job) {
  std::int64_t width = widest_job > 0 ? widest_job : std::min(gpus, kUsualGpusPerNode);
  if (declared.gpus > 0) width = gpus % kUsualGpusPerNode == 0 ? kUsualGpusPerNode : 1;
  if (declared.nodes > 0 && gpus % declared.nodes == 0) width = gpus / declared.nodes;
  return static_cast<int>(std::min(width, kWidestNode));
}

// With no peak, the size came from the log's header.
std::string pool_sentence(const NodeSpec& node, std::int64_t count, std::optional<std::int64_t> peak) {
  return fmt::format(
      "There {} {} of {}{}: {}.", count == 1 ? "is" : "are", counted(count, "node"),
      counted(node.resources.gpus, "GPU"), node.gpu_type.empty() ? "" : " of type " + node.gpu_type,
      peak ? fmt::format("enough for the {} held at once", with_thousands(*peak)) : "the size in the log's header");
}

}  // namespace

std::string cluster_label(std::string_view name) {
  std::string label{name.empty() ? kDefaultCluster : name};
  std::ranges::replace_if(
      label, [](char letter) { return !is_letter(letter) && !is_digit(letter) && letter != '-'; }, '_');
  return label;
}

void NodeGuesser::see(const PastRun& run) {
  if (run.gpus == 0) {
    pools_.try_emplace({run.cluster, 0});
    return;
  }
  Pool& pool = pools_[{run.cluster, run.gpu_type}];
  if (run.nodes > 0) pool.widest = std::max(pool.widest, divided_up(run.gpus, run.nodes));
  pool.most_nodes = std::max<std::int64_t>(pool.most_nodes, std::min(run.nodes, run.gpus));
  pool.peak = std::max<std::int64_t>(pool.peak, run.gpus);
  changes_.add({run.start, run.gpus, run.cluster, run.gpu_type});
  changes_.add({run.start + run.duration, -run.gpus, run.cluster, run.gpu_type});
}

std::vector<NodeSpec> NodeGuesser::guess(History& history, std::optional<int> gpus_per_node) {
  changes_.drain([this](const Change& change) {
    Pool& pool = pools_[{change.cluster, change.gpu_type}];
    pool.peak = std::max(pool.peak, pool.held += change.gpus);
  });
  std::set<NameId> with_gpus;
  for (const auto& [key, pool] : pools_) {
    if (pool.peak > 0) with_gpus.insert(key.first);
  }
  const DeclaredSize declared = history.declared;
  std::vector<NodeSpec> nodes;
  for (const auto& [key, pool] : pools_) {
    if (pool.peak == 0 && with_gpus.contains(key.first)) continue;
    const std::int64_t gpus = std::max<std::int64_t>(declared.gpus > 0 ? declared.gpus : pool.peak, 1);
    const std::int64_t width = gpus_per_node.value_or(likely_width(declared, gpus, pool.widest));
    const std::int64_t count = std::max(divided_up(gpus, width), pool.most_nodes);
    if (std::ssize(nodes) + count > kMostGuessedNodes) {
      throw InputError{fmt::format("this history would need over {} nodes; check its sizes, or raise --gpus-per-node",
                                   with_thousands(kMostGuessedNodes))};
    }
    for (std::int64_t made = 0; made < count; ++made) {
      nodes.push_back({.name = fmt::format("n{}", nodes.size() + 1),
                       .cluster = cluster_label(history.name(key.first)),
                       .resources = {.gpus = static_cast<std::int32_t>(width)},
                       .gpu_type = history.name(key.second)});
    }
    history.assume(pool_sentence(nodes.back(), count, declared.gpus > 0 ? std::nullopt : std::optional{pool.peak}));
  }
  if (declared.gpus == 0) history.assume("The nodes are inferred; --nodes gives the real ones.");
  return nodes;
}

Shaper::Shaper(const std::vector<NodeSpec>& nodes, const History& history) : history_{history} {
  for (const NodeSpec& node : nodes) {
    ++kinds_[{node.cluster, node.gpu_type, node.resources}];
    widest_ = std::max(widest_, node.resources.gpus);
    rations_ = rations_ || node.resources.millicpus > 0 || node.resources.memory_mib > 0;
  }
}

bool Shaper::fits(const Shape& shape, std::string_view cluster) const {
  std::int64_t nodes = 0;
  for (const auto& [kind, count] : kinds_) {
    const bool right_type = shape.gpu_type.empty() || same_ignoring_case(kind.gpu_type, shape.gpu_type);
    if (kind.cluster == cluster && right_type && kind.resources.covers(shape.each)) nodes += count;
  }
  return nodes >= shape.nodes;
}

// The same number of GPUs in all, on as near to the same number of nodes as can be. Failing that, a few more GPUs.
std::optional<Shape> Shaper::spread(const PastRun& job, std::string_view gpu_type) const {
  const std::string cluster = cluster_label(history_.name(job.cluster));
  std::optional<Shape> exact;
  std::optional<Shape> rounded;
  for (std::int32_t each = std::min(widest_, job.gpus); each > 0; --each) {
    const Shape shape{.nodes = divided_up(job.gpus, each), .each = {.gpus = each}, .gpu_type = gpu_type};
    if (!fits(shape, cluster)) continue;
    if (job.gpus % each == 0) {
      if (!exact || std::abs(shape.nodes - job.nodes) < std::abs(exact->nodes - job.nodes)) exact = shape;
      if (shape.nodes >= job.nodes) break;
    } else if (!rounded || shape.nodes * each < rounded->nodes * rounded->each.gpus) {
      rounded = shape;
    }
  }
  return exact ? exact : rounded;
}

Shape Shaper::shape_of(const PastRun& job) {
  if (job.gpus == 0) return {};
  const std::string& type = history_.name(job.gpu_type);
  std::optional<Shape> shape = spread(job, type);
  if (!shape && !type.empty()) shape = spread(job, "");
  if (!shape) {
    ++too_large_;
    const std::int64_t nodes = std::max<std::int64_t>(job.nodes, divided_up(job.gpus, widest_));
    return {.nodes = nodes, .each = {.gpus = static_cast<std::int32_t>(divided_up(job.gpus, nodes))}};
  }
  untyped_ += shape->gpu_type != type ? 1 : 0;
  reshaped_ += (job.nodes > 0 && shape->nodes != job.nodes) || shape->nodes * shape->each.gpus != job.gpus ? 1 : 0;
  if (!rations_) return *shape;

  Shape whole = *shape;
  whole.each.millicpus = static_cast<std::int32_t>(std::min<std::int64_t>(job.cpus / shape->nodes, 1'000'000) * 1000);
  whole.each.memory_mib =
      static_cast<std::int32_t>(std::min<std::int64_t>(job.memory_mib / shape->nodes, 2'000'000'000));
  return fits(whole, cluster_label(history_.name(job.cluster))) ? whole : *shape;
}

void Shaper::say_what_was_assumed(History& history) const {
  const auto say = [&](std::size_t jobs, std::string_view what) {
    if (jobs > 0) history.assume(fmt::format("{}: {}.", what, counted(jobs, "job")));
  };
  say(reshaped_, "Spread anew, to take the same GPUs on each node");
  say(untyped_, "Given any type of GPU, since there are too few nodes of their own");
  say(too_large_, "Kept although too large for these nodes, so `simulate` will refuse them");
}

}  // namespace bursar::history
