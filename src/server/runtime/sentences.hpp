#pragma once

// Each typed reason in one line, for listings and for an engine's own tools. `bursar why` builds on these.

#include <string>

#include "core/job.hpp"
#include "server/jobs/job.hpp"

namespace bursar {

class Context;
class JobContext;

// For a queued job. Cheap, and the same from pass to pass until the reason changes.
std::string wait_sentence(const JobContext& context, const Job& job);

// For a run that was stopped; empty for any other.
std::string stop_sentence(const Context& context, const Run& run);

// A time on the server's clock, in its zone: "18:00:05 CET", with the date if it is not today.
std::string clock_text(const Context& context, Time time);

std::string budget_path(const Context& context, BudgetId budget);

}  // namespace bursar
