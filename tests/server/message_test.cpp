#include "server/notifications/message.hpp"

#include <gtest/gtest.h>

#include <algorithm>

#include "formats/json.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

TEST(Messages, AServiceIsKnownByItsWholeDomain) {
  EXPECT_EQ(usual_format("ana@lab.example"), MessageFormat::mail);
  EXPECT_EQ(usual_format("https://hooks.slack.com/services/T/B/x"), MessageFormat::slack);
  EXPECT_EQ(usual_format("https://Discord.com/api/webhooks/1/x"), MessageFormat::discord);
  EXPECT_EQ(usual_format("https://prod-1.westus.logic.azure.com:443/workflows/x?sig=y"), MessageFormat::teams);
  EXPECT_EQ(usual_format("https://notdiscord.com/hooks.slack.com"), MessageFormat::json);
}

TEST(Messages, OrdinaryWordsAndNumbersAreLeftAsTheyAre) {
  const std::string text = "Preempted for job 7 (vision stood at 0.52). See: bursar why 6.";
  EXPECT_EQ(inert_text(text), text);
}

TEST(Messages, TheLongestFitDiscordAndTheLinesOfAMail) {
  for (const char* piece : {"é", "_", "<", "\n"}) {
    std::string line;
    while (line.size() < 2000) line += piece;
    const Message message{.subject = line, .lines = std::vector(7, line)};
    const json::value post = parse_json(post_body(message, MessageFormat::discord));
    EXPECT_LE(post.at("content").as_string().size(), 2000);
    const std::string mail = mail_text(message, {.to = "ana"});
    EXPECT_TRUE(is_valid_utf8(mail));
    EXPECT_TRUE(std::ranges::all_of(split(mail, '\n'), [](std::string_view each) { return each.size() <= 998; }));
  }
}

}  // namespace
}  // namespace bursar
