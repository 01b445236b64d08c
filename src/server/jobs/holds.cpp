#include "server/jobs/holds.hpp"

#include <utility>

namespace bursar {

void DependencyGates::close(std::int64_t program, const Dependencies& dependencies, const LiveJobs& live) {
  Gate gate;
  for (const JobId id : dependencies.after) gate.awaited[id] = false;
  for (const JobId id : dependencies.after_ok) gate.awaited[id] = true;
  std::erase_if(gate.awaited, [&](const auto& each) { return !live.contains(each.first); });
  if (gate.awaited.empty()) return;
  for (const auto& [id, must_complete] : gate.awaited) waiting_on_.emplace(id, program);
  gates_.emplace(program, std::move(gate));
}

void DependencyGates::join(const Job& job) {
  const auto gate = gates_.find(job.program.value_or(0));
  if (gate != gates_.end()) gate->second.members.push_back(job.id());
}

std::optional<JobId> DependencyGates::first_awaited(const Job& job) const {
  const auto gate = gates_.find(job.program.value_or(0));
  if (gate == gates_.end()) return std::nullopt;
  return gate->second.awaited.begin()->first;
}

DependencyGates::Outcome DependencyGates::on_end(JobId ended, bool completed) {
  Outcome outcome;
  const auto [first, last] = waiting_on_.equal_range(ended);
  for (auto each = first; each != last; ++each) {
    const auto found = gates_.find(each->second);
    if (found == gates_.end()) continue;
    Gate& gate = found->second;
    const bool doomed = gate.awaited.at(ended) && !completed;
    gate.awaited.erase(ended);
    if (!doomed && !gate.awaited.empty()) continue;
    std::vector<JobId>& fate = doomed ? outcome.doomed : outcome.freed;
    fate.insert(fate.end(), gate.members.begin(), gate.members.end());
    gates_.erase(found);
  }
  waiting_on_.erase(first, last);
  return outcome;
}

bool ArraySlots::claim(const Job& job) {
  if (!job.array || job.array->limit == 0) return true;
  Slots& slots = arrays_[job.array->id];
  if (!slots.holding.contains(job.id()) && std::cmp_greater_equal(slots.holding.size(), job.array->limit)) {
    slots.waiting.insert(job.id());
    return false;
  }
  slots.waiting.erase(job.id());
  slots.holding.insert(job.id());
  return true;
}

std::optional<JobId> ArraySlots::release(const Job& job) {
  const auto found = job.array ? arrays_.find(job.array->id) : arrays_.end();
  if (found == arrays_.end()) return std::nullopt;
  Slots& slots = found->second;
  slots.waiting.erase(job.id());
  const bool held = slots.holding.erase(job.id()) > 0;
  if (held && !slots.waiting.empty()) {
    const JobId next = slots.waiting.extract(slots.waiting.begin()).value();
    slots.holding.insert(next);
    return next;
  }
  if (slots.holding.empty() && slots.waiting.empty()) arrays_.erase(found);
  return std::nullopt;
}

}  // namespace bursar
