// Requests that are still waiting for the control thread when their caller's access is taken away.

#include <gtest/gtest.h>

#include "world.hpp"

namespace bursar {
namespace {

class QueuedRequests : public testing::Test {
 protected:
  void SetUp() override {
    world.add_cluster("main", 1);
    world.start();
  }

  std::future<Response> send_job() { return world.send("POST", "/v1/jobs", {{"command", "train"}}); }

  World world{"", ""};
};

TEST_F(QueuedRequests, ASubmissionBehindItsOwnersRetirementIsRefused) {
  world.caller.person = "ben";
  world.submit({});
  std::future<Response> bens;
  std::future<Response> anas;
  // They arrive while the retirement is being carried out.
  world.server().observers().job.add([&](JobContext& /*context*/, const JobEvent& /*event*/) {
    if (bens.valid()) return;
    anas = send_job();
    world.caller.person = "ben";
    bens = send_job();
  });
  world.caller.person = "ana";
  world.call("POST", "/v1/people/ben/retire");
  EXPECT_EQ(bens.get().status, HttpStatus::forbidden);
  EXPECT_EQ(anas.get().status, HttpStatus::created);

  // His Unix account stays, so he may come back.
  std::future<Response> later = send_job();
  world.settle();
  EXPECT_EQ(later.get().status, HttpStatus::created);
}

TEST_F(QueuedRequests, OneBehindTheRevocationOfItsTokenIsRefused) {
  world.server().add_access();
  const std::string token{world.call("POST", "/v1/tokens").at("id").as_string()};
  world.caller.token_id = token;
  std::future<Response> before = send_job();
  world.send("DELETE", "/v1/tokens/" + token);
  std::future<Response> behind = send_job();
  world.settle();
  EXPECT_EQ(before.get().status, HttpStatus::created);
  EXPECT_EQ(behind.get().status, HttpStatus::unauthorized);
}

}  // namespace
}  // namespace bursar
