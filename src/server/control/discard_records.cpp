#include "server/control/discard_records.hpp"

namespace bursar {
namespace {

std::vector<PendingDiscard> select_discards(Database& db, const std::string& clause,
                                            std::initializer_list<SqlValue> parameters) {
  std::vector<PendingDiscard> found;
  db.query("SELECT job, handle, reason FROM discards " + clause, parameters, [&](const Row& row) {
    PendingDiscard& each = found.emplace_back();
    row.read(each.job.id, each.job.handle, each.reason);
  });
  return found;
}

}  // namespace

void save_discard(Database& db, std::string_view cluster, const PendingDiscard& discard, Time now) {
  db.execute("INSERT INTO discards (job, cluster, handle, reason, ended_at) VALUES (?, ?, ?, ?, ?)",
             {discard.job.id, cluster, discard.job.handle, discard.reason, now});
}

std::vector<PendingDiscard> discards_on(Database& db, std::string_view cluster) {
  return select_discards(db, "WHERE cluster = ?", {cluster});
}

std::vector<PendingDiscard> discards_of(Database& db, std::string_view cluster, std::string_view handle, Time since) {
  return select_discards(db, "WHERE handle = ? AND cluster = ? AND ended_at >= ?", {handle, cluster, since});
}

void drop_discard(Database& db, std::string_view cluster, std::string_view handle) {
  db.execute("DELETE FROM discards WHERE handle = ? AND cluster = ?", {handle, cluster});
}

void drop_discards_before(Database& db, std::string_view cluster, Time time) {
  // Asked first, since any write costs a commit.
  if (!db.scalar<int>("SELECT 1 FROM discards WHERE cluster = ? AND ended_at < ? LIMIT 1", {cluster, time})) return;
  db.execute("DELETE FROM discards WHERE cluster = ? AND ended_at < ?", {cluster, time});
}

}  // namespace bursar
