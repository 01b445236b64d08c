#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "cli/client/client.hpp"
#include "cli/demo/stage.hpp"
#include "cli/demo/story.hpp"
#include "formats/json.hpp"

namespace bursar {

// Tells what the server reports of the demo's jobs, and nothing that it does not.
class Narrator {
 public:
  Narrator(const Client& client, Stage& stage) : client_{client}, stage_{stage} {}

  void introduce();
  void follow(const Part& part, std::int64_t job);
  void look(Duration elapsed);  // Throws if a job fails.
  [[nodiscard]] bool all_ended() const;
  void conclude();

 private:
  struct Player {
    const Part* part = nullptr;
    std::int64_t id = 0;
    json::value job;
    std::vector<std::string> log;
    std::size_t starts_told = 0;
    std::size_t ends_told = 0;
    bool wait_told = false;
  };

  void tell_ending(Player& player);
  void tell_start(Player& player);
  void tell_wait(Player& player);
  void tell(const Team& team, std::string_view sentence);
  void add_detail(std::string_view sentence);
  void quote_log(const Player& player, std::string_view opening);
  void occupy(const JsonFields& run, const Team* team);

  [[nodiscard]] std::string gpu_map() const;
  [[nodiscard]] std::string panel_line(const Player& player) const;

  const Client& client_;
  Stage& stage_;
  std::vector<Player> players_;
  std::array<const Team*, kDemoGpus> holders_{};
  Duration elapsed_{};
};

}  // namespace bursar
