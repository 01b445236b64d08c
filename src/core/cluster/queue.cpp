#include "core/cluster/queue.hpp"

#include <algorithm>

namespace bursar::core {

Line* Lines::find(const Shape& shape) {
  const auto line = std::ranges::find(lines_, shape, &Line::shape);
  return line == lines_.end() ? nullptr : &*line;
}

void Lines::add(const LiveJob& job, JobIndex index) {
  Line* line = find(job.shape);
  if (line == nullptr) line = &lines_.emplace_back(Line{.shape = job.shape});
  auto own = std::ranges::find(line->people, job.spender, &PersonalLine::spender);
  if (own == line->people.end()) own = line->people.insert(own, {.spender = job.spender});
  own->tickets.insert(Ticket::of(job, index));
  line->untried = untried = true;
}

void Lines::remove(const LiveJob& job, JobIndex index) {
  const auto line = std::ranges::find(lines_, job.shape, &Line::shape);
  const auto own = std::ranges::find(line->people, job.spender, &PersonalLine::spender);
  own->tickets.erase(Ticket::of(job, index));
  if (own->tickets.empty()) line->people.erase(own);
  if (line->people.empty()) lines_.erase(line);
}

void Queue::add(std::uint32_t owner, const LiveJob& job, JobIndex index) {
  if (owner >= lines_.size()) lines_.resize(owner + 1);
  if (lines_[owner].empty()) {
    owners_.push_back(owner);
    lines_[owner].review_at = kNever;
  }
  lines_[owner].add(job, index);
  untried = true;
}

void Queue::remove(std::uint32_t owner, const LiveJob& job, JobIndex index) {
  lines_[owner].remove(job, index);
  if (lines_[owner].empty()) std::erase(owners_, owner);
}

void Queue::send_to_back(std::uint32_t owner) {
  const auto place = std::ranges::find(owners_, owner);
  if (place != owners_.end()) std::rotate(place, place + 1, owners_.end());
}

void Queue::review_by(std::uint32_t owner, Time time) {
  if (!has(owner)) return;
  lines_[owner].review_at = std::min(lines_[owner].review_at, time);
  review_at = std::min(review_at, time);
}

void Queue::review_all_by(Time time) {
  for (const std::uint32_t owner : owners_) review_by(owner, time);
}

}  // namespace bursar::core
