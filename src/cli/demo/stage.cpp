#include "cli/demo/stage.hpp"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "os/fd.hpp"

namespace bursar {

Stage::Stage() {
  constexpr std::size_t kNarrowest = 60;
  const char* const terminal = secure_getenv("TERM");
  live_ = isatty(STDOUT_FILENO) != 0 && terminal != nullptr && std::string_view{terminal} != "dumb";
  coloured_ = live_ && secure_getenv("NO_COLOR") == nullptr;
  if (winsize size{}; ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0) {
    width_ = std::clamp<std::size_t>(size.ws_col - 1U, kNarrowest, width_);
  }
}

std::string Stage::paint(std::string_view code, std::string_view text) const {
  return coloured_ ? fmt::format("\033[{}m{}\033[0m", code, text) : std::string{text};
}

void Stage::say(std::string_view line) { draw(fmt::format("{}\n", line)); }

void Stage::show_panel(const std::vector<std::string>& lines) {
  std::string panel;
  for (const std::string& line : lines) panel += line + "\n";
  if (!live_ || panel == panel_) return;
  panel_ = std::move(panel);
  draw("");
}

// One write, so that nothing flickers. The panel is drawn with wrapping off, so that its height is known.
void Stage::draw(std::string_view above) {
  const std::string erase = drawn_lines_ == 0 ? "" : fmt::format("\r\033[{}A\033[J", drawn_lines_);
  const std::string panel = panel_.empty() ? "" : fmt::format("\033[?7l{}\033[?7h", panel_);
  write_all(STDOUT_FILENO, fmt::format("{}{}{}", erase, above, panel));
  drawn_lines_ = static_cast<std::size_t>(std::ranges::count(panel_, '\n'));
}

}  // namespace bursar
