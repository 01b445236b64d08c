// A state folder may outlive its store. A new job must not resume from the checkpoints of an old one with its id.

#include <algorithm>
#include <filesystem>
#include <system_error>

#include "engine/local/run/layout.hpp"
#include "formats/numbers.hpp"
#include "os/log.hpp"
#include "server/job_api/routes.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/observers.hpp"
#include "store/facts.hpp"

namespace bursar {
namespace {

constexpr std::int64_t kHighestLikelyId = 1'000'000'000;  // People can make files of any name there.

// It holds a folder for each user, whose entries are named for their jobs.
std::int64_t highest_id_in(const std::filesystem::path& folder) {
  std::int64_t highest = 0;
  std::error_code unreadable;
  for (const auto& user : std::filesystem::directory_iterator{folder, unreadable}) {
    for (const auto& entry : std::filesystem::directory_iterator{user.path(), unreadable}) {
      const std::int64_t id = digits_in(entry.path().stem().native()).value_or(0);
      if (id <= kHighestLikelyId) highest = std::max(highest, id);
    }
  }
  return highest;
}

void skip_used_ids(Context& context) {
  if (next_job_id(context.db()) != 1) return;
  const LocalLayout layout{.state = context.settings()->state};
  const std::int64_t used = std::max(highest_id_in(layout.logs()), highest_id_in(layout.checkpoints()));
  if (used == 0) return;
  log_warning("the store is new, but {} has files of earlier jobs, so ids go on from {}", layout.state.string(),
              used + 1);
  save_fact(context.db(), kFirstJobIdFact, used + 1);
}

}  // namespace

void install_used_ids(Observers& observers) { observers.load.add(skip_used_ids); }

}  // namespace bursar
