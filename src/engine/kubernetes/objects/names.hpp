#pragma once

// The names that bursar reads and writes in a cluster. The policies in deploy/kubernetes use the same.

#include <string_view>

namespace bursar::kube {

inline constexpr std::string_view kGpuResource = "nvidia.com/gpu";
inline constexpr std::string_view kHostnameLabel = "kubernetes.io/hostname";
inline constexpr std::string_view kIndexAnnotation = "batch.kubernetes.io/job-completion-index";

inline constexpr std::string_view kManagedLabel = "bursar/managed";
inline constexpr std::string_view kGate = "bursar/admission";
inline constexpr std::string_view kPriorityClass = "bursar";
inline constexpr std::string_view kStoppedByBursar = "StoppedByBursar";  // The reason on a Job that bursar failed.

// Annotations that people write.
inline constexpr std::string_view kBudgetAnnotation = "bursar/budget";
inline constexpr std::string_view kMinRuntimeAnnotation = "bursar/min-runtime";
inline constexpr std::string_view kPriorityAnnotation = "bursar/priority";
inline constexpr std::string_view kGpuTypeAnnotation = "bursar/gpu-type";
inline constexpr std::string_view kResumeAnnotation = "bursar/resume";
inline constexpr std::string_view kPodsPerNodeAnnotation = "bursar/pods-per-node";
inline constexpr std::string_view kHoldAnnotation = "bursar/hold";
inline constexpr std::string_view kRefusedAnnotation =
    "bursar/refused";  // bursar writes it, and its owner may remove it.

// Annotations that admission keeps people from writing.
inline constexpr std::string_view kSubmitterAnnotation = "bursar/submitted-by";
inline constexpr std::string_view kIdAnnotation = "bursar/id";
inline constexpr std::string_view kRunAnnotation = "bursar/run";
inline constexpr std::string_view kLastRunAnnotation = "bursar/last-run";
inline constexpr std::string_view kWorkloadAnnotation = "bursar/workload";
inline constexpr std::string_view kRunNumberAnnotation = "bursar/run-number";
inline constexpr std::string_view kProtectedUntilAnnotation = "bursar/protected-until";
inline constexpr std::string_view kFirstNodeAnnotation = "bursar/first-node";

}  // namespace bursar::kube
