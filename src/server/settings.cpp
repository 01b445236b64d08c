#include "server/settings.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <string>
#include <string_view>

#include "core/node.hpp"
#include "formats/settings_file.hpp"
#include "formats/text.hpp"
#include "store/open.hpp"

namespace bursar {
namespace {

constexpr std::array<std::string_view, 3> kEngineNames{"local", "slurm", "kubernetes"};

std::string checked_engine(std::string_view name) {
  if (std::ranges::find(kEngineNames, name) != kEngineNames.end()) return std::string{name};
  throw InputError{fmt::format("{} is not an engine: use local, slurm or kubernetes", in_quotes(name))};
}

std::string checked_database(std::string_view address) {
  static_cast<void>(StoreAddress::of(address, {}));
  return std::string{address};
}

bool is_cluster_name(std::string_view name) {
  const auto plain = [](char letter) {
    return is_letter(letter) || is_digit(letter) || letter == '-' || letter == '_';
  };
  return !name.empty() && std::ranges::all_of(name, plain);
}

// The engine is the one named, or else the one that has options.
ClusterSettings read_cluster(std::string name, const YamlSection& entry, const std::string& flag) {
  std::string engine = entry.parsed("engine", checked_engine).value_or("");
  for (const std::string_view known : kEngineNames) {
    if (engine.empty() && entry.has(known)) engine = known;
  }
  if (!flag.empty()) engine = about("--engine", [&] { return checked_engine(flag); });
  if (engine.empty()) engine = "local";
  return {.name = std::move(name), .engine = engine, .options = entry.section(engine)};
}

std::vector<ClusterSettings> read_clusters(const YamlSection& root, const ServeOptions& flags) {
  const YamlSection entries = root.section("clusters");
  const std::vector<std::string> names = entries.keys();
  if (names.empty()) return {read_cluster(std::string{kDefaultCluster}, root, flags.engine)};
  if (root.has("engine")) root.refuse("engine", "is for a server with no `clusters`; name each cluster's own instead");
  if (names.size() > 1 && !flags.engine.empty()) {
    throw InputError{"--engine is for a single cluster, and the configuration has several: leave it out"};
  }
  std::vector<ClusterSettings> clusters;
  for (const std::string& name : names) {
    if (!is_cluster_name(name)) entries.refuse(name, "is no name for a cluster: use letters, digits, - and _");
    clusters.push_back(read_cluster(name, entries.section(name), flags.engine));
  }
  return clusters;
}

JobLimits read_job_limits(const YamlSection& jobs) {
  const JobLimits defaults;
  return {.max_array_size = jobs.count("max_array_size", 1).value_or(defaults.max_array_size),
          .max_jobs_per_person = jobs.count("max_per_person", 1).value_or(defaults.max_jobs_per_person),
          .max_retries = jobs.count("max_retries").value_or(defaults.max_retries)};
}

void check_flags(const ServeOptions& flags, const ServerSettings& settings) {
  const bool local = std::ranges::any_of(settings.clusters, [](const auto& each) { return each.engine == "local"; });
  if (flags.logical_nodes && !flags.logical_gpus) {
    throw InputError{"--logical-nodes needs --logical-gpus, to say how many GPUs each node has"};
  }
  if (flags.logical_gpus && !local) throw InputError{"--logical-gpus is for the local engine: leave it out"};
  if (settings.shadow && local) {
    throw InputError{"shadow mode watches another scheduler: add --engine slurm or --engine kubernetes"};
  }
}

}  // namespace

ServerSettings read_server_settings(const YamlSection& root, const ServeOptions& flags) {
  ServerSettings settings;
  settings.state = root.path("state").value_or(flags.default_state);
  if (!flags.state.empty()) settings.state = flags.state;
  settings.state = std::filesystem::absolute(settings.state).lexically_normal();
  settings.database = root.parsed("database", checked_database).value_or("");
  if (!flags.database.empty()) settings.database = flags.database;
  settings.shadow = root.flag("shadow").value_or(false) || flags.shadow;
  settings.clusters = read_clusters(root, flags);
  settings.policy = read_settings(root.section("policy"));

  const YamlSection jobs = root.section("jobs");
  settings.restart = jobs.duration("restart_cost").value_or(settings.restart);
  settings.limits = read_job_limits(jobs);
  check_flags(flags, settings);
  return settings;
}

}  // namespace bursar
