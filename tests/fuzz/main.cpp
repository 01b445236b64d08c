// One libFuzzer program for every target: bursar-fuzz --target=NAME [LIBFUZZER'S FLAGS] FOLDER...

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <span>
#include <string_view>

#include "formats/text.hpp"
#include "targets.hpp"

namespace bursar {
namespace {

struct FuzzTarget {
  std::string_view name;  // Also that of its folder in corpus/.
  void (*run)(std::string_view);
};

constexpr std::array kFuzzTargets{
    FuzzTarget{"budgets", fuzz_budgets},   FuzzTarget{"history", fuzz_history}, FuzzTarget{"http", fuzz_http},
    FuzzTarget{"json", fuzz_json},         FuzzTarget{"sbatch", fuzz_sbatch},   FuzzTarget{"scenario", fuzz_scenario},
    FuzzTarget{"settings", fuzz_settings}, FuzzTarget{"slurm", fuzz_slurm},     FuzzTarget{"values", fuzz_values},
};

const FuzzTarget* chosen_target = nullptr;

}  // namespace

void require(bool holds, std::string_view property) {
  if (holds) return;
  fmt::print(stderr, "a property is broken: {}\n", terminal_safe(property));
  std::abort();
}

void check_message(std::string_view message) {
  const auto is_control = [](unsigned char byte) { return byte < ' '; };
  require(!message.empty() && std::ranges::none_of(message, is_control) && is_valid_utf8(message),
          fmt::format("a message is one line of plain text, unlike: {}", message));
}

}  // namespace bursar

// libFuzzer ignores a flag that begins with two dashes.
extern "C" int LLVMFuzzerInitialize(const int* count, char*** words) {
  for (const std::string_view word : std::span{*words, static_cast<std::size_t>(*count)}) {
    for (const bursar::FuzzTarget& target : bursar::kFuzzTargets) {
      if (word == fmt::format("--target={}", target.name)) bursar::chosen_target = &target;
    }
  }
  bursar::require(bursar::chosen_target != nullptr, "--target= names a folder of tests/fuzz/corpus");
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  bursar::chosen_target->run({reinterpret_cast<const char*>(data), size});
  return 0;
}
