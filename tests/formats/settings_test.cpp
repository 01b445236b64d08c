#include <gmock/gmock.h>

#include "formats/settings_file.hpp"
#include "refusal.hpp"

namespace bursar {
namespace {

Settings settings_in(std::string_view text) {
  const YamlSection root = YamlSection::parse(text, "c.yaml");
  Settings settings = read_settings(root.section("policy"));
  root.refuse_unknown_keys();
  return settings;
}

TEST(Yaml, IsReadHoweverItWasTyped) {
  for (const std::string_view text : {
           "policy:\n  window: 2d\n  preemption_margin: 0.25\n  debug_gpus: 10\n  stop_idle_runs: true\n",
           "---\nPolicy:\n\n    Window: 48 hours\n    Preemption-Margin: 25 %\n    debug_gpus: 010\n    "
           "stop_idle_runs: Yes",
           "policy: {window: 2-00:00:00, preemption_margin: '0,25', debug_gpus: \"10\", stop_idle_runs: on}",
           "```yaml\npolicy:\n\u00A0\u00A0window:\u00A02d\n  preemption_margin: 0,25\n  debug_gpus: 10\n"
           "  stop_idle_runs: true\n```\n",
       }) {
    const Settings settings = settings_in(text);
    EXPECT_EQ(std::tuple(settings.window, settings.preemption_margin, settings.debug_gpus, settings.stop_idle_runs),
              std::tuple(std::chrono::days{2}, 0.25, 10, true))
        << text;
  }
}

TEST(Yaml, ReadsAListOnOneLineAsAListOrRefusesIt) {
  const auto names_in = [](std::string_view text) { return YamlSection::parse(text, "c.yaml").words("names"); };
  for (const char* text : {"names: [ana, ben]", "names: ana, ben", "names: ana ben", "names: ana;ben"}) {
    EXPECT_THAT(names_in(text), testing::ElementsAre("ana", "ben")) << text;
  }
  for (const char* text : {"names: [ana ben]", "names:\n- ana, ben"}) {
    EXPECT_THAT(refusal_of([&] { return names_in(text); }), testing::HasSubstr("several items")) << text;
  }
}

TEST(Yaml, LetsAMappingOverrideWhatItInherits) {
  const Settings settings = settings_in("policy:\n  <<: {window: 2d, max_grace: 90}\n  window: 3d\n");
  EXPECT_EQ(settings.window, std::chrono::days{3});
  EXPECT_EQ(settings.max_grace, std::chrono::seconds{90});
}

TEST(Yaml, NamesTheLineAndCauseOfAMistake) {
  for (const auto& [text, message] : Readings<std::string_view>{
           {"policy:\n  windwo: 2d\n", "c.yaml:2: policy.windwo: unknown key; did you mean 'window'?"},
           {"policy:\n  window: 2d\n  window: 3d\n", "c.yaml:3: 'window' is already set on line 2"},
           {"policy:\n  window: 2d\n  Window: 3d\n", "c.yaml:3: policy.Window: unknown key"},
           {"policy:\n\twindow: 2d\n", "c.yaml:2: YAML cannot be indented with tabs"},
           {"policy:\nwindow: 2d\n", "c.yaml:2: window: unknown key"},
           {"policy:\n  window:2d\n", "c.yaml:2: policy must hold keys and values"},
           {"policy:\n  window: 10:00\n", "c.yaml:2: policy.window: '10:00' could be hours or minutes"},
           {"policy:\n  window: 7\n", "c.yaml:2: policy.window: '7' has no unit"},
           {"policy:\n  window: 6M\n", "c.yaml:2: policy.window: '6M' could be months or minutes"},
           {"policy:\n  window: [1d, 2d]\n", "c.yaml:2: policy.window: this takes one value"},
           {"policy:\n  preemption_margin: 2\n", "c.yaml:2: policy.preemption_margin: '2' is out of range"},
           {"policy:\n  rates: {H100: 1,5}\n", "c.yaml:2: policy.rates.5: this needs a rate"},
           {"policy: {}\n---\npolicy: {}\n", "c.yaml:3: a second document starts here"},
           {"policy: &a [*a]\n", "c.yaml:1: an alias cannot stand inside its own anchor"},
       }) {
    EXPECT_THAT(refusal_of([&] { return settings_in(text); }), testing::StartsWith(std::string{message}));
  }
}

}  // namespace
}  // namespace bursar
