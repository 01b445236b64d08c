#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "cli/framework/command.hpp"
#include "formats/json.hpp"

namespace bursar {

class Client;

std::int64_t parse_job_id(std::string_view text);

Operand job_operand(Arity arity = Arity::one);                  // Named ID.
std::vector<std::int64_t> job_ids(const Arguments& arguments);  // Its values.

// An array's id is that of its first job, and stands for all of them unless --only is given.
Option only_option();
bool heads_array(const JsonFields& job);
bool means_whole_array(const Arguments& arguments, const Client& client, std::int64_t job);

// "/v1/jobs/17" and then `rest`.
std::string job_target(std::int64_t job, std::string_view rest = "");

}  // namespace bursar
