#pragma once

#include <string_view>

namespace bursar {

// What the build makes of web/.
struct Bundle {
  std::string_view digest;  // Changes whenever the dashboard does.
  std::string_view dashboard_html;
  std::string_view dashboard_script;
  std::string_view dashboard_style;
  std::string_view icon;
  std::string_view report_script;
  std::string_view report_style;
};

extern const Bundle kBundle;

}  // namespace bursar
