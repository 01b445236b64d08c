#pragma once

#include <filesystem>
#include <string>
#include <utility>

#include "server/jobs/job_records.hpp"

namespace bursar {

class Control;

// Cancellations that came while the store took no writes. They wait in a file whose room was set aside beforehand, so
// that a full disk never prevents one, and a restart forgets none.
class PendingCancels {
 public:
  explicit PendingCancels(std::filesystem::path file) : path_{std::move(file)} {}

  // Tells the engines to stop their runs at once. Throws Denied if it could not also be written down.
  void add(Control& control, JobRange jobs, const std::string& note) const;

  // On coming to lead: carries them out, and forgets them once that is committed.
  void apply(Control& control) const;

 private:
  std::filesystem::path path_;
};

}  // namespace bursar
