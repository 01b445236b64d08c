#include "server/runtime/quota.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "server/base/denied.hpp"
#include "server/runtime/quota_records.hpp"
#include "store/open.hpp"

namespace bursar {
namespace {

constexpr Duration kHalfLife = std::chrono::days{30};
constexpr std::int64_t kMebibyte = std::int64_t{1} << 20U;

// On a small or crowded disk, nobody takes more than half of what they leave to the others.
std::int64_t quota_now(const ServerSettings& settings) {
  const StoreAddress store = StoreAddress::of(settings.database, settings.state);
  const std::int64_t quota = settings.limits.max_stored_bytes;
  if (store.is_postgres()) return quota;
  return std::min(quota, static_cast<std::int64_t>(std::filesystem::space(store.file.parent_path()).available / 2));
}

}  // namespace

Response within_quota(Context& context, const Caller& caller, const std::function<Response()>& work) {
  if (caller.administrator) return work();
  Database& db = context.db();
  const StoredBytes before = stored_bytes_of(db, caller.person);
  const double half_lives = std::chrono::duration<double>{context.now() - before.counted} / kHalfLife;
  const std::int64_t used = std::llround(static_cast<double>(before.bytes) * std::exp2(-half_lives));
  if (const std::int64_t quota = quota_now(*context.settings()); used > quota) {
    throw Denied{Denial::conflict,
                 fmt::format("you have stored {} MiB of jobs and changes lately, and there is room for {} from one "
                             "person: ask an administrator, and send smaller scripts and environments",
                             (used + kMebibyte - 1) / kMebibyte, quota / kMebibyte)};
  }
  const std::int64_t written = db.bytes_written();
  Response response = work();
  if (const std::int64_t added = db.bytes_written() - written; added > 0) {
    save_stored_bytes(db, caller.person, {.bytes = used + added, .counted = context.now()});
  }
  return response;
}

}  // namespace bursar
