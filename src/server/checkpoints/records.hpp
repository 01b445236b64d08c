#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "server/jobs/job_records.hpp"

namespace bursar {

// As much of a job as says where its checkpoint folder is.
struct FolderUser {
  JobRequest request;  // Its id and the time of its submission.
  std::string name;
  std::string cluster;
  gid_t gid = 0;
  std::optional<Time> ended;
  Program program;  // An outline, with what it inherited.
};

// Those of a person's jobs from `bursar submit` that run as a Unix user, by id.
void for_each_folder_user(Database& db, const std::string& person, JobRange jobs,
                          const std::function<void(const FolderUser&)>& visit);

}  // namespace bursar
