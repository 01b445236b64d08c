#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "core/units.hpp"
#include "engine/kubernetes/objects/field.hpp"

namespace bursar::kube {

struct Workload;

// A kind of object that bursar queues. To add one with a suspend field, add a row and its reader in kinds.cpp.
struct Kind {
  std::string_view name;
  std::string_view api_version;
  std::string_view plural;
  std::string_view suspend;    // The path of that field. Empty for a bare pod, which can only be deleted.
  bool can_be_failed = false;  // Its controller fails it on a FailureTarget condition. Other kinds are deleted instead.

  // Fills in the width and the progress, and returns the template of its pods.
  Field (*read)(Field object, Workload& workload) = nullptr;

  // The path of all objects of this kind, or of those in one namespace.
  [[nodiscard]] std::string path(std::string_view ns = {}) const;
};

const Kind& pod_kind();
const Kind& job_kind();
std::span<const Kind> suspendable_kinds();

// Names one object for ever. As text, Job/lab/train/UID, it is the job's handle.
struct Identity {
  const Kind* kind = nullptr;
  std::string ns;
  std::string name;
  std::string uid;

  [[nodiscard]] std::string handle() const;
  [[nodiscard]] std::string path() const;
  static Identity of(const Kind& kind, Field object);
  static std::optional<Identity> in_handle(std::string_view handle);
  static std::optional<Identity> of_controller(Field object);  // If that is of a kind which bursar suspends.
};

// The annotations that people write, as they wrote them.
struct Terms {
  std::string budget;
  std::string min_runtime;
  std::string priority;
  std::string gpu_type;
  std::string resume;
  std::string pods_per_node;
  std::string hold;

  bool operator==(const Terms&) const = default;
};

// `halted` is failed by bursar.
enum class Outcome : std::uint8_t { none, succeeded, failed, timed_out, halted };

// What bursar keeps of a Job, or of a pod that no Job owns.
struct Workload {
  Identity identity;
  Time created;
  std::string submitter;
  std::optional<JobId> id;  // For one from `bursar submit`.
  Terms terms;

  Resources pod;  // What each pod asks for.
  int width = 1;  // How many pods it wants at once, now.
  bool apart = false;
  std::string node_filter;
  Duration grace{};
  std::optional<Duration> time_limit;

  std::string other_controller;  // Set if its kind's own controller leaves it to another.
  bool suspended = false;
  bool at_rest = false;  // Its controller has seen that it is suspended.
  Outcome outcome = Outcome::none;
  std::string failure;
  std::string run;       // The run that bursar resumed it for.
  std::string last_run;  // The run that bursar suspended it in, and how that ended.
  bool refused = false;
  bool gone = false;

  [[nodiscard]] bool bare() const { return identity.kind->suspend.empty(); }
  [[nodiscard]] bool alive() const { return !gone && outcome == Outcome::none; }
};

// Empty for one that asks for no GPU, unless `bursar submit` made it.
std::optional<Workload> read_workload(const Kind& kind, Field object);

struct Namespace {
  std::string name;
  std::string budget;
  bool gone = false;  // Deleted, or not managed.

  bool operator==(const Namespace&) const = default;
};

Namespace read_namespace(Field object);

}  // namespace bursar::kube
