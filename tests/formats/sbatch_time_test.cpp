#include "formats/sbatch_time.hpp"

#include <gtest/gtest.h>

#include <utility>

#include "formats/input_error.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

TEST(SbatchTime, EachOfSbatchsSpellingsIsRead) {
  const Time now = parse_time("2026-03-04 13:30");
  for (const auto& [text, meant] : {std::pair{"now", "2026-03-04 13:30"},
                                    {"now+60", "2026-03-04 13:31"},
                                    {"NOW+90minutes", "2026-03-04 15:00"},
                                    {"now+1hour", "2026-03-04 14:30"},
                                    {"now+2days", "2026-03-06 13:30"},
                                    {"16:00", "2026-03-04 16:00"},
                                    {"9:15:00", "2026-03-05 09:15"},
                                    {"4:00pm", "2026-03-04 16:00"},
                                    {"teatime", "2026-03-04 16:00"},
                                    {"noon", "2026-03-05 12:00"},
                                    {"midnight", "2026-03-05 00:00"},
                                    {"tomorrow", "2026-03-05 00:00"},
                                    {"2026-04-05", "2026-04-05 00:00"},
                                    {"2026-04-05T12:34:00", "2026-04-05 12:34"},
                                    {"04/05", "2026-04-05 00:00"},
                                    {"01.02", "2027-01-02 00:00"},
                                    {"040527", "2027-04-05 00:00"},
                                    {"0405-08:00", "2026-04-05 08:00"},
                                    {"4/5/26-08:00:00", "2026-04-05 08:00"}}) {
    EXPECT_EQ(format_local_time(parse_sbatch_time(text, now)), format_local_time(parse_time(meant))) << text;
  }
  for (const char* text : {"", "soon", "now+", "13/45", "60"}) {
    EXPECT_THROW(parse_sbatch_time(text, now), InputError) << text;
  }
}

}  // namespace
}  // namespace bursar
