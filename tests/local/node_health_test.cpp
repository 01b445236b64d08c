#include "server/health/node_health.hpp"

#include <gtest/gtest.h>

namespace bursar {
namespace {

using namespace std::chrono_literals;

// Checks one node at stated times.
class NodeHealthOverTime : public testing::Test {
 protected:
  Service check(Duration at, bool ok) {
    node.checked({.at = Time{at}, .ok = ok}, rules, true);
    return node.service(Time{at});
  }

  void repair(Duration at) {
    ASSERT_TRUE(node.wants_repair(Time{at}, rules));
    node.begin_repair();
    node.end_repair(Time{at}, true);
  }

  HealthRules rules;
  NodeHealth node;
};

TEST_F(NodeHealthOverTime, OnlyFailuresInARowMakeAFault) {
  rules.failures = 2;
  EXPECT_EQ(check(1min, false), Service::up);
  EXPECT_EQ(check(2min, true), Service::up);
  EXPECT_EQ(check(3min, false), Service::up);
  EXPECT_EQ(check(4min, false), Service::draining);
}

TEST_F(NodeHealthOverTime, ARebootIsGivenItsTimeBeforeTheNextRepairAndBeforeTheNodeIsHeld) {
  rules.can_repair = true;
  check(0min, false);
  repair(0min);
  check(9min, false);
  EXPECT_FALSE(node.wants_repair(Time{9min}, rules));
  check(10min, false);
  repair(10min);
  check(19min, false);
  EXPECT_FALSE(node.at_stage(FaultStage::held));
  check(20min, false);
  EXPECT_EQ(check(21min, true), Service::draining);
}

TEST_F(NodeHealthOverTime, FaultsAreForgottenAfterTheirWindow) {
  for (const Duration at : {0h, 13h, 26h, 39h}) {
    check(at, false);
    EXPECT_EQ(check(at + 1min, true), Service::up);
  }
  check(40h, false);
  EXPECT_TRUE(node.at_stage(FaultStage::held));
}

TEST_F(NodeHealthOverTime, ANodeThatAnOperatorIsWorkingOnIsNotRepaired) {
  rules.can_repair = true;
  check(1min, false);
  node.drain = OperatorDrain{};
  EXPECT_FALSE(node.wants_repair(Time{2min}, rules));
  EXPECT_EQ(check(3min, true), Service::draining);
}

TEST_F(NodeHealthOverTime, TheEnginesOwnStateOutlastsAnUndrain) {
  node.engine_service = Service::down;
  node.undrain();
  EXPECT_EQ(check(1min, true), Service::down);
}

TEST(MassFailureLimit, IsRoundedDownButLetsOneNodeOut) {
  EXPECT_EQ(HealthRules{.max_drained = 0.29}.most_drained(100), 29U);
  EXPECT_EQ(HealthRules{.max_drained = 0.2}.most_drained(14), 2U);
  EXPECT_EQ(HealthRules{.max_drained = 0.2}.most_drained(1), 1U);
  EXPECT_EQ(HealthRules{.max_drained = 0}.most_drained(100), 0U);
}

}  // namespace
}  // namespace bursar
