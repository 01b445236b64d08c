#pragma once

#include <unistd.h>

#include <algorithm>

#include "engine/orders.hpp"
#include "os/error.hpp"
#include "os/fd.hpp"

namespace bursar {

// The part of an open log that a query asks for. Throws std::system_error.
inline LogChunk read_log_file(const Fd& file, const LogQuery& query) {
  const auto size = static_cast<std::uint64_t>(or_throw(::lseek(file.get(), 0, SEEK_END), "lseek"));
  const std::uint64_t start = std::max(query.offset, size - std::min(size, query.tail.value_or(size)));
  LogChunk chunk{.bytes = read_at(file.get(), start, query.limit)};
  chunk.next_offset = start + chunk.bytes.size();
  return chunk;
}

}  // namespace bursar
