#pragma once

// A job's Comment carries its owner's options to bursar, "bursar:free,signal=USR1", and bursar's reason for the
// wait back to them, "[bursar: ...]". Both sit beside whatever else the owner wrote.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "core/units.hpp"

namespace bursar {

enum class SignalTarget : std::uint8_t { everything, batch_shell, steps };

struct GraceSignal {
  int number = 0;
  SignalTarget target = SignalTarget::everything;

  bool operator==(const GraceSignal&) const = default;
};

struct CommentOptions {
  std::string budget;  // For one that Slurm does not have as an account.
  std::optional<Duration> min_runtime;
  std::optional<Duration> grace;
  std::optional<GraceSignal> signal;  // Only on request: a signal kills a job that has no handler for it.
  std::optional<int> priority;
  std::optional<JobId> id;  // Written by `bursar submit`, but anyone could write it.
  std::string error;        // One line, if an option could not be read.
};

CommentOptions options_in_comment(std::string_view comment);

// Replaces any earlier reason. With no reason, it gives the owner's own comment back.
std::string comment_with_reason(std::string_view comment, std::string_view reason);

}  // namespace bursar
