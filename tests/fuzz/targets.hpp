#pragma once

// Each target gives any bytes to some parsers. A parser may refuse them with a InputError of one line; any other
// exception is a finding, as is a broken property, such as a value that does not read back as it was written.

#include <string_view>

#include "formats/input_error.hpp"

namespace bursar {

void require(bool holds, std::string_view property);
void check_message(std::string_view message);

// Calls parse(), and then check(its result) unless it refused. The check itself may not throw.
template <typename Parse, typename Check>
void when_read(const Parse& parse, const Check& check) {
  bool accepted = false;
  try {
    const auto value = parse();
    accepted = true;
    check(value);
  } catch (const InputError& error) {
    require(!accepted, error.what());
    check_message(error.what());
  }
}

template <typename Parse>
void try_reading(const Parse& parse) {
  when_read(parse, [](const auto& /*value*/) {});
}

void fuzz_values(std::string_view text);
void fuzz_json(std::string_view text);
void fuzz_settings(std::string_view text);
void fuzz_budgets(std::string_view text);
void fuzz_scenario(std::string_view text);
void fuzz_sbatch(std::string_view text);
void fuzz_history(std::string_view text);
void fuzz_http(std::string_view text);
void fuzz_slurm(std::string_view text);

}  // namespace bursar
