#include "server/shadow/records.hpp"

#include <fmt/core.h>

#include <limits>
#include <string_view>

namespace bursar {
namespace {

std::vector<ShadowDifference> select_differences(Database& db, std::string_view clause,
                                                 std::initializer_list<SqlValue> parameters) {
  std::vector<ShadowDifference> found;
  db.query(fmt::format("SELECT id, job, run, kind, since, settled_at, detail FROM differences {}", clause), parameters,
           [&](const Row& row) {
             ShadowDifference& each = found.emplace_back();
             std::string_view kind;
             row.read(each.id, each.job, each.run, kind, each.since, each.settled, each.detail);
             each.kind = enum_named<DifferenceKind>(kind).value_or(DifferenceKind::stop);
           });
  return found;
}

}  // namespace

void add_difference(Database& db, const ShadowDifference& difference) {
  const std::string_view kind = name_of(difference.kind);
  if (db.scalar<int>("SELECT 1 FROM differences WHERE job = ? AND run = ? AND kind = ?",
                     {difference.job, difference.run, kind})) {
    return;
  }
  db.execute(
      "INSERT INTO differences (id, job, run, kind, since, detail) "
      "VALUES ((SELECT COALESCE(MAX(id), 0) + 1 FROM differences), ?, ?, ?, ?, ?)",
      {difference.job, difference.run, kind, difference.since, difference.detail});
}

void settle_differences(Database& db, JobId job, Time now, Time drop_after) {
  db.execute("DELETE FROM differences WHERE job = ? AND settled_at IS NULL AND since > ?", {job, drop_after});
  db.execute("UPDATE differences SET settled_at = ?2 WHERE job = ?1 AND settled_at IS NULL", {job, now});
}

std::vector<ShadowDifference> differences_of(Database& db, JobId job) {
  return select_differences(db, "WHERE job = ? ORDER BY id", {job});
}

std::vector<ShadowDifference> latest_differences(Database& db, std::size_t most, std::optional<std::int64_t> below_id) {
  return select_differences(db, "WHERE id < ? ORDER BY id DESC LIMIT ?",
                            {below_id.value_or(std::numeric_limits<std::int64_t>::max()), most});
}

std::size_t count_differences(Database& db, DifferenceKind kind, Time since) {
  return db
      .scalar<std::size_t>("SELECT COUNT(*) FROM differences WHERE since >= ? AND kind = ?", {since, name_of(kind)})
      .value_or(0);
}

void save_engine_hold(Database& db, JobId job) {
  db.execute("INSERT INTO engine_holds (job) VALUES (?) ON CONFLICT (job) DO UPDATE SET lifted_at = NULL", {job});
}

void lift_engine_hold(Database& db, JobId job, Time now) {
  db.execute("UPDATE engine_holds SET lifted_at = ?2 WHERE job = ?1 AND lifted_at IS NULL", {job, now});
}

std::map<JobId, std::optional<Time>> engine_holds_since(Database& db, Time from) {
  std::map<JobId, std::optional<Time>> lifted;
  db.query("SELECT job, lifted_at FROM engine_holds WHERE lifted_at IS NULL OR lifted_at > ?", {from},
           [&](const Row& row) { lifted.emplace(row.get<JobId>(0), row.get<std::optional<Time>>(1)); });
  return lifted;
}

}  // namespace bursar
