#pragma once

#include <compare>
#include <cstdint>
#include <set>
#include <vector>

#include "core/cluster/live_job.hpp"

namespace bursar::core {

// A job's place among its owner's.
struct Ticket {
  bool first = false;
  int priority = 0;
  Time submitted;
  JobId id{};
  JobIndex job = 0;

  static Ticket of(const LiveJob& job, JobIndex index) {
    return {job.request.first, job.request.priority, job.request.submitted, job.request.id, index};
  }
  bool operator<(const Ticket& other) const {
    if (first != other.first) return first;
    if (priority != other.priority) return priority > other.priority;
    return submitted != other.submitted ? submitted < other.submitted : id < other.id;
  }
};

struct PersonalLine {
  SpenderIndex spender = 0;
  std::set<Ticket> tickets;
};

// Waiting jobs of one shape. A pass deals with lines, so its cost does not grow with the depth of the queue.
struct Line {
  Shape shape;
  bool untried = true;          // It has had a new job since it last found no room.
  std::uint64_t passed_in = 0;  // The last round of a pass in which it found none.
  std::vector<PersonalLine> people;
};

class Lines {
 public:
  void add(const LiveJob& job, JobIndex index);
  void remove(const LiveJob& job, JobIndex index);

  [[nodiscard]] bool empty() const { return lines_.empty(); }
  [[nodiscard]] auto begin() { return lines_.begin(); }
  [[nodiscard]] auto end() { return lines_.end(); }
  [[nodiscard]] auto begin() const { return lines_.begin(); }
  [[nodiscard]] auto end() const { return lines_.end(); }
  [[nodiscard]] Line* find(const Shape& shape);

  bool untried = false;     // True if any line is.
  Time review_at = kNever;  // Standings drift and allowances return without any event, so every line is tried again.

 private:
  std::vector<Line> lines_;
};

// Lines for each budget, or for each person, with a list of those that have any.
class Queue {
 public:
  void add(std::uint32_t owner, const LiveJob& job, JobIndex index);
  void remove(std::uint32_t owner, const LiveJob& job, JobIndex index);

  [[nodiscard]] const std::vector<std::uint32_t>& owners() const { return owners_; }
  [[nodiscard]] Lines& operator[](std::uint32_t owner) { return lines_[owner]; }
  [[nodiscard]] const Lines& operator[](std::uint32_t owner) const { return lines_[owner]; }
  [[nodiscard]] bool has(std::uint32_t owner) const { return owner < lines_.size() && !lines_[owner].empty(); }

  void send_to_back(std::uint32_t owner);
  void review_by(std::uint32_t owner, Time time);
  void review_all_by(Time time);

  bool untried = false;     // True if any owner's lines may be.
  Time review_at = kNever;  // No later than any owner's.

 private:
  std::vector<Lines> lines_;
  std::vector<std::uint32_t> owners_;
};

}  // namespace bursar::core
