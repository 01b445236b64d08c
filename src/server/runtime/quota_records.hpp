#pragma once

#include <cstdint>
#include <string_view>

#include "store/database.hpp"

namespace bursar {

struct StoredBytes {
  std::int64_t bytes = 0;
  Time counted;
};

StoredBytes stored_bytes_of(Database& db, std::string_view person);
void save_stored_bytes(Database& db, std::string_view person, const StoredBytes& stored);

}  // namespace bursar
