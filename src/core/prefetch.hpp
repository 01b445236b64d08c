#pragma once

#include <cstddef>

namespace bursar {

inline constexpr std::size_t kCacheLine = 64;

// Asks for a record, or the beginning of one, all at once. Read field by field, it would wait for memory several times.
template <typename Record>
[[gnu::always_inline]] inline void prefetch(const Record& record, std::size_t bytes = sizeof(Record)) {
  const auto* begin = static_cast<const char*>(static_cast<const void*>(&record));
#pragma GCC unroll 16
  for (std::size_t offset = 0; offset < bytes; offset += kCacheLine) __builtin_prefetch(begin + offset);
}

}  // namespace bursar
