#include "server/health/outages.hpp"

namespace bursar {

void begin_outage(Database& db, const NodeOutage& outage) {
  db.execute("INSERT INTO node_outages (node, cluster, started_at, source, reason) VALUES (?, ?, ?, ?, ?)",
             {outage.node, outage.cluster, outage.from, outage.source, outage.reason});
}

void end_outage(Database& db, std::string_view node, Time at, Repair repair) {
  const std::optional<bool> needed_person =
      repair == Repair::none ? std::nullopt : std::optional{repair == Repair::by_person};
  db.execute("UPDATE node_outages SET ended_at = ?, needed_person = ? WHERE ended_at IS NULL AND node = ?",
             {at, needed_person, node});
}

std::vector<NodeOutage> node_outages(Database& db, std::string_view cluster, Time from, Time to) {
  std::vector<NodeOutage> outages;
  db.query(
      "SELECT node, cluster, started_at, ended_at, source, reason FROM node_outages "
      "WHERE (ended_at IS NULL OR ended_at > ?) AND started_at <= ? ORDER BY started_at, node",
      {from, to}, [&](const Row& row) {
        NodeOutage outage;
        row.read(outage.node, outage.cluster, outage.from, outage.to, outage.source, outage.reason);
        if (cluster.empty() || outage.cluster == cluster) outages.push_back(std::move(outage));
      });
  return outages;
}

RepairCounts count_repairs(Database& db, std::string_view cluster, Time from, Time to) {
  RepairCounts counts;
  db.query(
      "SELECT cluster, needed_person, COUNT(*) FROM node_outages "
      "WHERE ended_at >= ? AND ended_at <= ? AND needed_person IS NOT NULL GROUP BY cluster, needed_person",
      {from, to}, [&](const Row& row) {
        if (!cluster.empty() && row.text(0) != cluster) return;
        (row.get<bool>(1) ? counts.by_person : counts.automatic) += row.integer(2);
      });
  return counts;
}

}  // namespace bursar
