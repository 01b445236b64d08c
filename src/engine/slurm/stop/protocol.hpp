#pragma once

// What the engine and bursar-stop say to each other. Enumerations travel as their numbers.
//
//   bursar-stop survey SIGNAL TARGET
//   bursar-stop stop SIGNAL TARGET READINESS STEPS_AWAITED GRACE_MS
//
// Each line of its answer is a word, the node's name and a value.

#include <cstdint>
#include <string_view>

namespace bursar {

enum class SignalTarget : std::uint8_t { savers, batch_shell, steps };

// What a job's processes on a node would do with the signal. Only its readiest nodes are signalled, since the
// processes of the others may be needed for the save.
enum class Readiness : std::uint8_t { dies, ignores, handles, shell_handles };

// Set in the stop's own steps, which are no part of the job's work.
inline constexpr std::string_view kStopStepVariable = "BURSAR_STOP_STEP=1";

// Set there if the cluster has KillOnBadExit=1.
inline constexpr std::string_view kKillOnBadExitVariable = "BURSAR_KILL_ON_BAD_EXIT=1";

namespace stop_answer {
inline constexpr std::string_view kReadiness = "readiness";
inline constexpr std::string_view kAwaitsSteps = "awaits-steps";  // A process that will be signalled runs srun.
inline constexpr std::string_view kUnderWay = "under-way";        // The last server's stop is still at work.
inline constexpr std::string_view kProcess = "process";
inline constexpr std::string_view kHandles = "handles";  // USR1 or USR2, by its number.
inline constexpr std::string_view kSignal = "signal";
inline constexpr std::string_view kSignalled = "signalled";
inline constexpr std::string_view kSpared = "spared";
inline constexpr std::string_view kOutput = "output";
inline constexpr std::string_view kUnfinished = "unfinished";
inline constexpr std::string_view kKilled = "killed";
inline constexpr std::string_view kLasted = "lasted";  // In milliseconds. It comes last.
}  // namespace stop_answer

}  // namespace bursar
