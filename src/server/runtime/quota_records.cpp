#include "server/runtime/quota_records.hpp"

namespace bursar {

StoredBytes stored_bytes_of(Database& db, std::string_view person) {
  StoredBytes stored;
  db.query("SELECT bytes, counted_at FROM stored_bytes WHERE person = ?", {person},
           [&](const Row& row) { row.read(stored.bytes, stored.counted); });
  return stored;
}

void save_stored_bytes(Database& db, std::string_view person, const StoredBytes& stored) {
  db.execute(
      "INSERT INTO stored_bytes (person, bytes, counted_at) VALUES (?, ?, ?) "
      "ON CONFLICT (person) DO UPDATE SET bytes = ?2, counted_at = ?3",
      {person, stored.bytes, stored.counted});
}

}  // namespace bursar
