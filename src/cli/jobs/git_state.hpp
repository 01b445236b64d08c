#pragma once

#include <boost/json/object.hpp>
#include <filesystem>

namespace bursar {

// Sets a job's git_commit and git_clean, as far as git can tell them of this folder. Untracked files do not count.
void add_git_state(const std::filesystem::path& folder, boost::json::object& job);

}  // namespace bursar
