#pragma once

#include <cstddef>
#include <span>

namespace bursar {

inline constexpr std::size_t kCacheLine = 64;

// Asks for a record, or the beginning of one, all at once. Read field by field, it would wait for memory several times.
template <typename Record>
[[gnu::always_inline]] inline void prefetch(const Record& record, std::size_t bytes = sizeof(Record)) {
  const std::byte* begin = std::as_bytes(std::span{&record, 1}).data();
#pragma GCC unroll 16
  for (std::size_t offset = 0; offset < bytes; offset += kCacheLine) __builtin_prefetch(begin + offset);
}

}  // namespace bursar
