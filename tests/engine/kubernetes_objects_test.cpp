// Reading nodes, packing pods, and finding whose a pod is.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <algorithm>
#include <cstddef>
#include <functional>
#include <optional>
#include <random>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "engine/kubernetes/fit/packing.hpp"
#include "engine/kubernetes/protocol/mirror.hpp"
#include "formats/json.hpp"

namespace bursar::kube {
namespace {

Node node_with(std::string_view labels, std::string_view condition, const KubernetesSettings& settings = {}) {
  const json::value object = parse_json(fmt::format(
      R"({{"metadata": {{"name": "a", "labels": {{"kubernetes.io/hostname": "a" {}}}}},
          "status": {{"allocatable": {{"nvidia.com/gpu": "8"}}, "conditions": [{{"type": "{}", "status": "True"}}]}}}})",
      labels, condition));
  return read_node(Field{object}, settings);
}

TEST(KubernetesNode, IsDrainedOnlyByAConditionThatNamesAFault) {
  for (const char* advice : {"SufficientIP", "VMEventScheduled", "FrequentKubeletRestart", "EtcdIsVoter", "GpuHealthy"})
    EXPECT_EQ(node_with("", advice).ailment, "") << advice;
  for (const char* fault : {"DiskPressure", "KernelDeadlock", "ReadonlyFilesystem", "GpuFellOffTheBus"})
    EXPECT_NE(node_with("", fault).ailment, "") << fault;
  EXPECT_NE(node_with("", "TooHot", {.drain_conditions = {"TooHot"}}).ailment, "");
}

TEST(KubernetesNode, HasNoGpusIfTheyArePartsOfCards) {
  EXPECT_EQ(node_with(R"(, "nvidia.com/gpu.replicas": "1")", "Ready").spec.resources.gpus, 8);
  for (const char* label : {R"(, "nvidia.com/gpu.replicas": "4")", R"(, "nvidia.com/gpu.product": "A100-MIG-1g.5gb")",
                            R"(, "cloud.google.com/gke-gpu-sharing-strategy": "time-sharing")"}) {
    EXPECT_EQ(node_with(label, "Ready").spec.resources.gpus, 0) << label;
  }
}

Role role_of(int count, int gpus) { return {.needs = {.demand = {.gpus = gpus}}, .count = count}; }

TEST(Packing, TakesTheFewestGpusAndThenTheFewestNodes) {
  const std::vector<Resources> nodes(4, {.gpus = 8});
  EXPECT_EQ(pack({role_of(4, 4)}, nodes, {}), (Shape{2, {.gpus = 8}}));
  EXPECT_EQ(pack({role_of(3, 4)}, nodes, {}), (Shape{3, {.gpus = 4}}));
  EXPECT_EQ(pack({role_of(1, 1), role_of(1, 4)}, nodes, {}), (Shape{1, {.gpus = 5}}));
  EXPECT_EQ(pack({role_of(1, 1), role_of(2, 8)}, nodes, {}), (Shape{3, {.gpus = 8}}));
  EXPECT_EQ(pack({role_of(4, 2)}, nodes, 2), (Shape{2, {.gpus = 4}}));
  EXPECT_EQ(pack({role_of(1'000'000, 1)}, nodes, {}), (Shape{1'000'000, {.gpus = 1}}));
}

TEST(Packing, LeavesAPlaceForEveryPodAsTheyArePlaced) {
  std::mt19937 random{7};  // NOLINT(cert-msc32-c,cert-msc51-cpp): a test must repeat.
  const auto from_one_to = [&](unsigned most) { return static_cast<int>(random() % most) + 1; };
  const std::vector<Resources> nodes(64, {.gpus = 8});
  for (int trial = 0; trial < 500; ++trial) {
    std::vector<Role> roles;
    std::vector<int> pods;
    for (int count = from_one_to(4); count > 0; --count) {
      const Role& role = roles.emplace_back(role_of(from_one_to(9), from_one_to(8)));
      pods.insert(pods.end(), static_cast<std::size_t>(role.count), role.needs.demand.gpus);
    }
    const Shape shape = pack(roles, nodes, {});
    std::vector<int> room(static_cast<std::size_t>(shape.nodes), shape.each.gpus);
    std::ranges::sort(pods, std::greater{});
    for (const int gpus : pods) {
      const auto place = std::ranges::find_if(room, [&](int left) { return left >= gpus; });
      ASSERT_NE(place, room.end()) << trial;
      *place -= gpus;
    }
    EXPECT_LT(room.back(), shape.each.gpus) << trial;
  }
}

// A JobSet, its Job and that one's pod.
class OwnedPod : public testing::Test {
 protected:
  static constexpr std::string_view kSpec = R"("containers": [{"resources": {"limits": {"nvidia.com/gpu": 8}}}])";

  void start(const std::vector<KnownJob>& known) {
    mirror_.emplace(settings_, known, Moment{});
    mirror().see(Namespace{.name = "lab"});
    mirror().see(node_with("", "Ready"));
  }

  void see_set() {
    see("jobset.x-k8s.io/v1alpha2", "JobSet",
        fmt::format(R"({{"metadata": {{"namespace": "lab", "name": "set", "uid": "S"}}, "spec": {{"replicatedJobs":
                       [{{"template": {{"spec": {{"template": {{"spec": {{{}}}}}}}}}}}]}}}})",
                    kSpec));
  }

  void see_job(std::string_view notes = "") {
    see("batch/v1", "Job",
        fmt::format(R"({{"metadata": {{"namespace": "lab", "name": "job", "uid": "J", "annotations": {{{}}}, {}}},
                       "spec": {{"template": {{"spec": {{{}}}}}}}}})",
                    notes, owner("jobset.x-k8s.io/v1alpha2", "JobSet", "set", "S"), kSpec));
  }

  void see_pod(std::string_view notes, std::string_view spec) {
    const json::value pod = parse_json(
        fmt::format(R"({{"metadata": {{"namespace": "lab", "name": "pod", "uid": "P", "annotations": {{{}}}, {}}},
                       "spec": {{{}, {}}}}})",
                    notes, owner("batch/v1", "Job", "job", "J"), kSpec, spec));
    mirror().see(read_pod(Field{pod}, settings_.gpu_resources));
  }

  Effects advance() { return mirror().advance({}, {}); }
  Mirror& mirror() { return mirror_.value(); }

 private:
  static std::string owner(std::string_view version, std::string_view kind, std::string_view name,
                           std::string_view uid) {
    return fmt::format(
        R"("ownerReferences": [{{"controller": true, "apiVersion": "{}", "kind": "{}", "name": "{}", "uid": "{}"}}])",
        version, kind, name, uid);
  }

  void see(std::string_view version, std::string_view kind, const std::string& text) {
    const json::value object = parse_json(text);
    mirror().see(read_workload(*workload_kind(version, kind), Field{object}, settings_.gpu_resources));
  }

  KubernetesSettings settings_;
  std::optional<Mirror> mirror_;
};

std::vector<std::string> handles_reported(const Effects& effects) {
  std::vector<std::string> handles;
  for (const EngineEvent& event : effects.events) {
    if (const auto* job = std::get_if<JobSeen>(&event)) handles.push_back(job->handle);
  }
  return handles;
}

TEST_F(OwnedPod, BelongsToTheTopThoughItIsSeenBeforeItsOwners) {
  start({});
  see_pod("", R"("schedulingGates": [{"name": "bursar/admission"}])");
  advance();
  see_job();
  EXPECT_THAT(handles_reported(advance()), testing::IsEmpty());
  see_set();
  EXPECT_THAT(handles_reported(advance()), testing::ElementsAre("JobSet/lab/set/S"));

  mirror().launch({.job = {JobId{1}, "JobSet/lab/set/S"}, .nodes = {"a"}, .each = {.gpus = 8}}, {});
  const Effects effects = advance();
  ASSERT_THAT(effects.writes, testing::SizeIs(1));
  EXPECT_THAT(effects.writes.front().path, testing::EndsWith("/jobsets/set"));
}

TEST_F(OwnedPod, GoesOnAsItsJobsRunIfAnEarlierReleaseStartedThat) {
  const JobRef job{JobId{1}, "Job/lab/job/J"};
  start({{.job = job, .run = LaunchOrder{.job = job, .nodes = {"a"}, .each = {.gpus = 8}}, .started = true}});
  see_set();
  see_job(R"("bursar/run": "1/1")");
  see_pod(R"("bursar/run": "1/1", "bursar/workload": "Job/lab/job/J")", R"("nodeName": "a")");
  const Effects effects = advance();
  EXPECT_THAT(effects.writes, testing::IsEmpty());
  EXPECT_THAT(effects.events, testing::Each(testing::VariantWith<NodeSeen>(testing::_)));
}

}  // namespace
}  // namespace bursar::kube
