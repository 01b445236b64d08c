#pragma once

// Who submits what, and when. Everything else in the demo is the scheduler's doing.

#include <array>
#include <boost/json/object.hpp>
#include <chrono>
#include <filesystem>
#include <string_view>

#include "core/units.hpp"

namespace bursar {

inline constexpr int kDemoGpus = 8;

struct Team {
  std::string_view name;
  int percent = 0;
  std::string_view colour;  // A terminal's code for it. These three differ in any kind of colour blindness.

  [[nodiscard]] constexpr int gpus() const { return kDemoGpus * percent / 100; }
};

inline constexpr std::array kTeams{Team{"language", 50, "38;5;33"}, Team{"vision", 25, "38;5;214"},
                                   Team{"robotics", 25, "38;5;175"}};

struct Part {
  std::chrono::seconds submitted;
  const Team* team = nullptr;
  std::string_view name;
  int gpus = 0;
  std::chrono::seconds min_runtime;
  std::chrono::seconds work;

  [[nodiscard]] int steps() const;
};

// Vision borrows language's idle half, language takes it back, and then borrows in its turn.
inline constexpr auto kStory = [] {
  using namespace std::chrono_literals;
  const auto& [language, vision, robotics] = kTeams;
  return std::to_array<Part>({
      {0s, &robotics, "grasp", 2, 7s, 15s},
      {1s, &vision, "detect", 2, 7s, 14s},
      {3s, &vision, "segment", 4, 7s, 12s},
      {5s, &language, "pretrain", 4, 7s, 22s},
      {21s, &language, "finetune", 4, 7s, 11s},
  });
}();

// The body of POST /v1/jobs for a part, played `speed` times as fast as written.
boost::json::object part_job(const Part& part, int speed, const std::filesystem::path& folder);

}  // namespace bursar
