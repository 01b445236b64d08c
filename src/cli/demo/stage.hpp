#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace bursar {

// Text that scrolls, and below it, on a terminal, a panel that is redrawn in place.
class Stage {
 public:
  Stage();

  [[nodiscard]] std::size_t width() const { return width_; }

  // In a colour or a style, by the terminal's code for it; plain in a file, a pipe or with NO_COLOR.
  [[nodiscard]] std::string paint(std::string_view code, std::string_view text) const;

  void say(std::string_view line);
  void show_panel(const std::vector<std::string>& lines);

 private:
  void draw(std::string_view above);

  bool live_ = false;
  bool coloured_ = false;
  std::size_t width_ = 100;
  std::string panel_;
  std::size_t drawn_lines_ = 0;
};

inline constexpr std::string_view kBold = "1";
inline constexpr std::string_view kFaint = "2";

}  // namespace bursar
