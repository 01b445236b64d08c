#include "server/health/health_settings.hpp"

#include "formats/numbers.hpp"
#include "server/base/common_settings.hpp"

namespace bursar {
namespace {

// The shell gets the node's name in a variable, so that no name can be read as a command.
std::vector<std::string> health_command(const YamlSection& section, std::string_view key) {
  std::vector<std::string> words = configured_command(section, key);
  if (words.empty() || section.is_list(key)) return words;
  words.back() = with_node(words.back(), "${BURSAR_NODE}");
  return words;
}

}  // namespace

std::string with_node(std::string word, std::string_view node) {
  constexpr std::string_view kMark = "{node}";
  for (auto at = word.find(kMark); at != std::string::npos; at = word.find(kMark, at + node.size())) {
    word.replace(at, kMark.size(), node);
  }
  return word;
}

HealthSettings read_health_settings(const YamlSection& section) {
  HealthSettings settings{.check = health_command(section, "check"), .repair = health_command(section, "repair")};
  read_period(section, "interval", settings.interval);
  read_period(section, "check_timeout", settings.check_timeout);
  read_period(section, "repair_timeout", settings.repair_timeout);
  if (const auto xids = section.words("fatal_xids"); section.is_list("fatal_xids") || !xids.empty()) {
    settings.fatal_xids.clear();
    for (const std::string& xid : xids) {
      settings.fatal_xids.push_back(about(section.where("fatal_xids"), [&] { return parse_count(xid); }));
    }
  }

  HealthRules& rules = settings.rules;
  rules.can_repair = !settings.repair.empty();
  rules.failures = section.count("failures", 1).value_or(rules.failures);
  rules.max_drained = section.ratio("max_drained").value_or(rules.max_drained);
  rules.max_faults = section.count("max_faults", 1).value_or(rules.max_faults);
  rules.fault_window = section.duration("fault_window").value_or(rules.fault_window);
  rules.max_repairs = section.count("max_repairs", 1).value_or(rules.max_repairs);
  rules.repair_wait = section.duration("repair_wait").value_or(rules.repair_wait);
  return settings;
}

}  // namespace bursar
