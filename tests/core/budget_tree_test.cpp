#include "core/budget_tree.hpp"

#include <gmock/gmock.h>

#include <string>
#include <utility>
#include <vector>

namespace bursar {
namespace {

using ::testing::ElementsAre;

Share weight(int amount) { return {.millionths = amount * Share::kOne}; }
Share percent(int amount) { return {.millionths = amount * Share::kOne, .percent = true}; }

std::vector<Budget> budgets_of(const std::vector<std::pair<std::string, Share>>& rows) {
  std::vector<Budget> budgets;
  budgets.reserve(rows.size());
  for (const auto& [path, share] : rows) {
    budgets.push_back(
        {.id = static_cast<BudgetId>(budgets.size()), .path = path, .allocations = {{"", {.share = share}}}});
  }
  return budgets;
}

Portion percents(Fraction whole, Fraction own) { return {.whole = whole * kWhole / 100, .own = own * kWhole / 100}; }

TEST(BudgetTree, OneThatIsPutInStandsInItsPlaceAndLeavesCopiesAlone) {
  const BudgetTree before =
      BudgetTree::make(budgets_of({{"a", weight(1)}, {"c", weight(1)}, {"c/x", percent(50)}})).value();
  BudgetTree tree = before;
  for (const std::string path : {"b", "d", "0"}) {
    tree.put({.id = tree.next_id(), .path = path, .allocations = {{"", {.share = weight(1)}}}, .members = {"@g"}});
  }
  EXPECT_EQ(tree.budgets(), BudgetTree::make(tree.budgets()).value().budgets());
  EXPECT_EQ(tree.parent_of(tree.find("c/x")->id)->path, "c");
  EXPECT_EQ(tree.portions("").at(tree.place_of(tree.find("c/x")->id)), percents(10, 10));
  EXPECT_TRUE(tree.names_groups());
  EXPECT_EQ(before.budgets().size(), 3);
}

TEST(BudgetTree, TakesNoNewcomerThatAWholeCheckWouldRefuse) {
  const auto takes = [](Share present, const std::string& path, Share share) {
    const BudgetTree tree = BudgetTree::make(budgets_of({{"a", present}})).value();
    return tree.takes({.id = tree.next_id(), .path = path, .allocations = {{"", {.share = share}}}});
  };
  EXPECT_TRUE(takes(weight(1), "b", weight(1)));
  EXPECT_TRUE(takes(percent(50), "b", weight(0)));
  EXPECT_FALSE(takes(percent(50), "b", weight(1)));
  EXPECT_FALSE(takes(weight(1), "b", percent(1)));
  EXPECT_FALSE(takes(weight(1), "b", weight(-1)));
  for (const std::string path : {"a", "x/b", " b"}) EXPECT_FALSE(takes(weight(1), path, weight(1))) << path;
}

TEST(BudgetTree, WeightsDivideAllOfTheParent) {
  const auto tree =
      BudgetTree::make(budgets_of({{"a", weight(3)}, {"a/x", weight(1)}, {"a/y", weight(2)}, {"b", weight(1)}}));
  EXPECT_THAT(tree->portions("main"),
              ElementsAre(percents(75, 0), percents(25, 25), percents(50, 50), percents(25, 25)));
}

TEST(BudgetTree, WhatPercentagesLeaveBelongsToTheParent) {
  const auto tree = BudgetTree::make(budgets_of({{"a", percent(50)}, {"a/x", percent(40)}}));
  EXPECT_THAT(tree->portions("main"), ElementsAre(percents(50, 30), percents(20, 20)));
}

TEST(BudgetTree, ALoanMovesShareBetweenSubtrees) {
  const auto tree = BudgetTree::make(budgets_of({{"a", weight(1)}, {"a/x", weight(1)}, {"b", weight(1)}}),
                                     {{.from = BudgetId{1}, .to = BudgetId{2}, .amount = kWhole / 10}});
  EXPECT_THAT(tree->portions("main"), ElementsAre(percents(40, 0), percents(40, 40), percents(60, 60)));
}

TEST(BudgetTree, RefusesATreeThatMakesNoSenseAndNamesTheBudget) {
  const std::vector<std::vector<std::pair<std::string, Share>>> trees{
      {{"a", percent(60)}, {"b", percent(41)}}, {{"a", percent(60)}, {"b", weight(1)}},
      {{"a", weight(1)}, {"a", weight(1)}},     {{"missing/child", weight(1)}},
      {{"a", weight(1)}, {"a//b", weight(1)}},  {{"a", weight(-1)}}};
  for (const auto& rows : trees) {
    const auto tree = BudgetTree::make(budgets_of(rows));
    ASSERT_FALSE(tree.has_value()) << rows.back().first;
    EXPECT_THAT(rows, ::testing::Contains(::testing::Key(tree.error().path))) << tree.error().message;
  }
}

TEST(BudgetTree, MembersAreInheritedAndManagersReachDown) {
  std::vector<Budget> budgets = budgets_of({{"a", weight(1)}, {"a/x", weight(1)}, {"open", weight(1)}});
  budgets[0].members = {"member"};
  budgets[0].managers = {"manager"};
  const auto tree = BudgetTree::make(budgets);
  EXPECT_TRUE(tree->may_spend("member", BudgetId{1}));
  EXPECT_FALSE(tree->may_spend("stranger", BudgetId{1}));
  EXPECT_TRUE(tree->may_spend("stranger", BudgetId{2}));
  EXPECT_TRUE(tree->manages("manager", BudgetId{1}));
  EXPECT_FALSE(tree->manages("manager", BudgetId{2}));
}

}  // namespace
}  // namespace bursar
