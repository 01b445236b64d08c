#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

#include "formats/json.hpp"
#include "formats/text_source.hpp"

namespace bursar::history {

bool begins_like_json(TextSource& source);

// Parses the objects of the array under `key` one at a time, so that the file may be larger than memory. It also
// takes a bare array, and several documents in a row.
void for_each_json_item(TextSource source, std::string_view key,
                        const std::function<void(const json::value& item, std::size_t line)>& take);

// The value at a path such as "time.start"; null if there is none.
const json::value& value_at(const json::value& root, std::string_view path);
std::string_view text_at(const json::value& root, std::string_view path);  // Of a list, its first.
// Slurm 23.02 and later wrap numbers as {"set": true, "infinite": false, "number": 5}.
std::optional<std::int64_t> number_at(const json::value& root, std::string_view path);

}  // namespace bursar::history
