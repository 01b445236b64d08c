#pragma once

// The names that bursar reads and writes in a cluster. The policies in deploy/kubernetes use the same.

#include <string_view>

namespace bursar::kube {

inline constexpr std::string_view kGpuResource = "nvidia.com/gpu";
inline constexpr std::string_view kHostnameLabel = "kubernetes.io/hostname";
inline constexpr std::string_view kIndexNote = "batch.kubernetes.io/job-completion-index";

inline constexpr std::string_view kManagedLabel = "bursar/managed";
inline constexpr std::string_view kGate = "bursar/admission";
inline constexpr std::string_view kPriorityClass = "bursar";
inline constexpr std::string_view kStoppedByBursar = "StoppedByBursar";  // The reason on a Job that bursar failed.

// Annotations that people write.
inline constexpr std::string_view kBudgetNote = "bursar/budget";
inline constexpr std::string_view kMinRuntimeNote = "bursar/min-runtime";
inline constexpr std::string_view kPriorityNote = "bursar/priority";
inline constexpr std::string_view kGpuTypeNote = "bursar/gpu-type";
inline constexpr std::string_view kResumeNote = "bursar/resume";
inline constexpr std::string_view kPodsPerNodeNote = "bursar/pods-per-node";
inline constexpr std::string_view kHoldNote = "bursar/hold";
inline constexpr std::string_view kRefusedNote = "bursar/refused";  // bursar writes it, and its owner may remove it.

// Annotations that admission keeps people from writing.
inline constexpr std::string_view kSubmitterNote = "bursar/submitted-by";
inline constexpr std::string_view kIdNote = "bursar/id";
inline constexpr std::string_view kRunNote = "bursar/run";
inline constexpr std::string_view kLastRunNote = "bursar/last-run";
inline constexpr std::string_view kWorkloadNote = "bursar/workload";
inline constexpr std::string_view kRunNumberNote = "bursar/run-number";
inline constexpr std::string_view kProtectedUntilNote = "bursar/protected-until";
inline constexpr std::string_view kFirstNodeNote = "bursar/first-node";

}  // namespace bursar::kube
