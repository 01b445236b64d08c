#pragma once

// What `bursar submit --image` creates.

#include <expected>
#include <string>
#include <string_view>
#include <vector>

#include "engine/kubernetes/objects/field.hpp"
#include "engine/kubernetes/objects/workload.hpp"
#include "engine/orders.hpp"

namespace bursar::kube {

inline constexpr std::string_view kRanksService = "bursar-ranks";

// Why no Job could be made of this program, as a message for its owner; empty if one could.
std::string flaw_in(const Program& program);

// The one asked for, or else the one whose budget most closely holds the job's.
std::expected<std::string, std::string> choose_namespace(const EnqueueOrder& order,
                                                         const std::vector<Namespace>& managed);

// Its name follows from the order, so that creating it twice makes one. `base` is the namespace's own pod template, if
// it has one: volumes, pull secrets and the like. Its first container runs the job.
json::value job_manifest(const EnqueueOrder& order, Field base, std::string_view gpu_resource);

// The headless Service through which the ranks of every submitted Job in a namespace find their first.
json::value ranks_service();

}  // namespace bursar::kube
