#pragma once

// Slurm's commands quote nothing, so a job's name may hold the delimiter. What each column looks like tells which
// pieces of such a line belong together.

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace bursar::history {

enum class Looks : std::uint8_t { like_a_word, like_anything, like_an_id, like_a_time, like_a_count, like_tres };

std::string plain_title(std::string_view title);  // "parname" for "Par Name", "jobid" for "JobID%20".
Looks looks_of(std::string_view plain_title, std::string_view delimiter);
bool fits(std::string_view cell, Looks looks);

// A piece that a spreadsheet has put in quotes stays whole, and loses them.
void split_pieces(std::string_view line, std::string_view delimiter, std::vector<std::string_view>& pieces);

// Joins pieces until there is a fitting one for each column. If that cannot be done it returns false.
bool join_pieces(std::vector<std::string_view>& pieces, std::span<const Looks> columns, std::string_view delimiter);

}  // namespace bursar::history
