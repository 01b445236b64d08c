#include <gmock/gmock.h>

#include <limits>

#include "formats/json.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"
#include "refusal.hpp"

namespace bursar {
namespace {

TEST(Json, IsPrintedWithPlainDecimalsAndValidText) {
  const json::array values{0.25, 1e-7, std::numeric_limits<double>::infinity(), "a\xFF\x01\"\n"};
  EXPECT_EQ(to_text(values), "[0.25,0.0000001,null,\"a\uFFFD\\u0001\\\"\\n\"]");
}

TEST(Json, CannotDriveATerminal) {
  const json::value text = "\x1b[2J \x7f \u009b2J \u2028 é";
  EXPECT_EQ(to_text(text), R"("\u001b[2J \u007f \u009b2J \u2028 é")");
  EXPECT_EQ(parse_json(to_text(text)), text);
}

TEST(Json, NamesTheFieldThatIsWrong) {
  const json::value body = parse_json(R"({"gpus": "eight", "graec": 1})");
  const JsonFields fields{body};
  EXPECT_THAT(refusal_of([&] { return fields.count("gpus"); }), testing::HasSubstr("gpus"));
  EXPECT_THAT(refusal_of([&] { fields.allow_only({"gpus", "grace"}); }), testing::HasSubstr("did you mean 'grace'"));
  EXPECT_THROW(parse_json(std::string(100, '[') + std::string(100, ']')), InputError);
}

TEST(Tables, AlignByWhatTheTerminalShows) {
  Table table{{{"NAME"}, {"GPUS", Align::right}}};
  table.add({"言語", "8"});
  table.add({"é\x1b", "16"});
  EXPECT_EQ(table.text(), "NAME   GPUS\n言語      8\né\\x1b    16\n");
}

TEST(Suggestions, PreferTheSmallestSlip) {
  const std::vector<std::string> known{"gpus", "gres"};
  EXPECT_EQ(closest_word("gers", known), "gres");
  EXPECT_EQ(closest_word("memory", known), std::nullopt);
}

}  // namespace
}  // namespace bursar
