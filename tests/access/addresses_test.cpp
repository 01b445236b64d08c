#include "server/access/addresses.hpp"

#include <gtest/gtest.h>

#include "formats/input_error.hpp"

namespace bursar {
namespace {

TEST(ListenAddress, ReadsEachSpelling) {
  EXPECT_EQ(parse_listen_address("gpu1:80"), (ListenAddress{"gpu1", 80}));
  EXPECT_EQ(parse_listen_address("[::1]:0"), (ListenAddress{"::1", 0}));
  EXPECT_EQ(parse_listen_address(":8470"), (ListenAddress{"0.0.0.0", 8470}));
  EXPECT_EQ(parse_listen_address("8470"), (ListenAddress{"127.0.0.1", 8470}));
}

TEST(ListenAddress, RefusesWhatCouldBeMisread) {
  for (const char* text : {"", "gpu1", "gpu1:", "gpu1:65536", "gpu1:-1", "::1:80", "http://gpu1:80", "gpu1:80x"}) {
    EXPECT_THROW(parse_listen_address(text), InputError) << text;
  }
}

TEST(Subnet, EndsExactlyAtItsPrefix) {
  const Subnet subnet = Subnet::parse("10.1.16.0/20");
  EXPECT_FALSE(subnet.contains("10.1.15.255"));
  EXPECT_TRUE(subnet.contains("10.1.16.0"));
  EXPECT_TRUE(subnet.contains("10.1.31.255"));
  EXPECT_FALSE(subnet.contains("10.1.32.0"));
}

TEST(Subnet, KeepsTheFamiliesApart) {
  EXPECT_TRUE(Subnet::parse("fd00::/8").contains("fd12::1"));
  EXPECT_FALSE(Subnet::parse("fd00::/8").contains("253.0.0.1"));
  EXPECT_FALSE(Subnet::parse("0.0.0.1").contains("::1"));
}

TEST(Subnet, NeverHoldsAPeerOnTheUnixSocket) { EXPECT_FALSE(Subnet::parse("0.0.0.0/1").contains("")); }

TEST(Subnet, RefusesNamesAndTheWholeInternet) {
  for (const char* text : {"", "proxy", "10", "10.0.0", "10.0.0.0/33", "10.0.0.0/x", "0.0.0.0/0", "::/0"}) {
    EXPECT_THROW(Subnet::parse(text), InputError) << text;
  }
}

}  // namespace
}  // namespace bursar
