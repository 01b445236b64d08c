#include "os/run_program.hpp"

#include <gmock/gmock.h>
#include <unistd.h>

namespace bursar {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(RunProgram, PassesArgumentsAsTheyAre) {
  EXPECT_EQ(run_program({.command = {"printf", "%s|", "$HOME; *", "a\nb"}}).output, "$HOME; *|a\nb|");
}

TEST(RunProgram, CarriesMoreInputAndOutputThanAPipeHolds) {
  const std::string text(3'000'000, 'x');
  EXPECT_EQ(run_program({.command = {"cat"}, .input = text}).output, text);
  EXPECT_EQ(run_program({.command = {"cat"}, .input = text, .output_limit = 3}).output, "xxx");
}

TEST(RunProgram, ReportsTheExitCodeAndTheLastComplaint) {
  const ProgramResult result = run_program({.command = {"sh", "-c", "echo one >&2; echo two >&2; exit 3"}});
  EXPECT_EQ(result.exit_code, 3);
  EXPECT_EQ(result.complaint(), "two");
  EXPECT_EQ(run_program({.command = {"sh", "-c", "kill -TERM $$"}}).exit_code, 143);
}

TEST(RunProgram, SaysWhyAProgramCouldNotStart) {
  EXPECT_EQ(run_program({.command = {"no-such-program"}}).error, "no-such-program: not found on PATH");
  EXPECT_THAT(run_program({.command = {"true"}, .directory = "/no/such"}).error, HasSubstr("/no/such: No such file"));
}

TEST(RunProgram, EndsAProgramOnTimeoutOrCancellation) {
  EXPECT_TRUE(run_program({.command = {"yes"}, .timeout = 50ms, .output_limit = 0}).timed_out);
  std::stop_source source;
  source.request_stop();
  EXPECT_TRUE(run_program({.command = {"sleep", "600"}, .timeout = 600s, .cancel = source.get_token()}).timed_out);
}

TEST(RunProgram, ExtraVariablesReplaceThoseOfTheSameName) {
  const Invocation invocation{
      .command = {"env"}, .environment = std::vector<std::string>{"A=1", "AB=2"}, .extra_environment = {"A=3"}};
  EXPECT_EQ(run_program(invocation).output, "AB=2\nA=3\n");
}

TEST(RunProgram, AnotherUserKeepsNoneOfRootsGroups) {
  if (::geteuid() != 0) GTEST_SKIP() << "needs root";
  const Credentials stranger{.uid = 54321, .gid = 54322, .groups = {54323}};
  EXPECT_EQ(run_program({.command = {"sh", "-c", "id -u; id -G"}, .as = stranger}).output, "54321\n54322 54323\n");
  EXPECT_FALSE(run_program({.command = {"true"}, .as = Credentials{.uid = static_cast<uid_t>(-1)}}).ok());
}

}  // namespace
}  // namespace bursar
