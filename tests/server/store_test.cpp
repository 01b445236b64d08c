#include <gtest/gtest.h>

#include <limits>
#include <thread>

#include "formats/input_error.hpp"
#include "scratch.hpp"
#include "server/control/node_records.hpp"
#include "store/backup.hpp"
#include "store/facts.hpp"
#include "store/ledger.hpp"
#include "store/migrations.hpp"
#include "store/reservations.hpp"
#include "store/shares.hpp"
#include "store/verification.hpp"

namespace bursar {
namespace {

constexpr std::string_view kAwkwardText = "it's \"ü\" ? $1 \\ '); DROP TABLE runs; --\n";

Time at_ms(std::int64_t milliseconds) { return Time{Duration{milliseconds}}; }

RunRecord preempted_run(std::int64_t job, Time end) {
  const Comparison standings{BudgetId{1}, std::numeric_limits<double>::infinity(), BudgetId{2}, 0.1 + 0.2};
  const StopReason reason{StopCause::lower_standing, JobId{9}, standings, ReservationId{4}, std::string{kAwkwardText}};
  return {{.job = JobId{job},
           .cluster = "main",
           .budget = BudgetId{1},
           .person = std::string{kAwkwardText},
           .nodes = {"n1", "n\"2"},
           .gpus = 3,
           .rate = 4500,
           .funded = true,
           .start = at_ms(1),
           .started = true,
           .protected_until = at_ms(2),
           .stop = Stop{.at = at_ms(3), .reason = reason},
           .end = end},
          "stopped",
          0,
          "",
          {{0, 7}, {1}}};
}

class Store : public testing::Test {
 public:
  Store() { migrate(*db); }

  Scratch scratch;
  std::unique_ptr<Database> db = scratch.open();
};

TEST_F(Store, ARunComesBackAsItWasSaved) {
  RunRecord run{{.job = JobId{1}, .start = at_ms(1)}};
  save_run(*db, run);
  EXPECT_TRUE(unended_runs(*db) == std::vector{run});
  run = preempted_run(2, kNever);
  save_run(*db, run);
  EXPECT_TRUE(runs_of(*db, JobId{2}) == std::vector{run});
}

TEST_F(Store, ABookingComesBackAsItWasLastSaved) {
  Booking booking{.job = JobId{1}, .made = at_ms(1), .start_by = at_ms(9), .cluster = "a", .nodes = {"n1", "n2"}};
  save_booking(*db, booking);
  EXPECT_TRUE(load_bookings(*db) == std::vector{booking});
  booking.cause = BookingCause::clearing;
  booking.slots = {{0, 7}, {}};
  save_booking(*db, booking);
  EXPECT_TRUE(load_bookings(*db) == std::vector{booking});
}

TEST_F(Store, ANodeKeepsWhichGpusOthersHold) {
  NodeSeen seen{.node = {.name = "n1", .resources = {.gpus = 8}}, .held_by_others = {.gpus = 1}};
  for (const int slot : {7, 3}) {
    seen.held_slots = {slot};
    save_node(*db, seen);
    EXPECT_EQ(load_nodes(*db).at(0).held_slots, seen.held_slots);
  }
}

TEST_F(Store, AStrayByteInAQueryIsNoFailureOfTheStore) { EXPECT_EQ(fact(*db, "\xff"), std::nullopt); }

TEST_F(Store, OthersSeeOnlyWhatIsCommitted) {
  const auto reader = scratch.open(StoreAccess::read);
  save_fact(*db, "answer", 1);
  EXPECT_EQ(fact(*reader, "answer"), std::nullopt);
  db->commit();
  save_fact(*db, "answer", 2);
  db->rollback();
  EXPECT_EQ(fact(*reader, "answer"), "1");
  EXPECT_THROW(save_fact(*reader, "answer", 3), StoreError);
}

TEST_F(Store, ASnapshotDoesNotMove) {
  const auto reader = scratch.open(StoreAccess::read);
  reader->snapshot([&] {
    EXPECT_EQ(fact(*reader, "answer"), std::nullopt);
    save_fact(*db, "answer", 1);
    db->commit();
    EXPECT_EQ(fact(*reader, "answer"), std::nullopt);
  });
  EXPECT_EQ(fact(*reader, "answer"), "1");
}

TEST_F(Store, AFailedStatementCostsOnlyItsTransaction) {
  save_fact(*db, "lost", 1);
  EXPECT_THROW(db->execute("INSERT INTO facts (name, value) VALUES ('lost', '2')"), StoreError);
  db->rollback();
  EXPECT_EQ(db->execute("INSERT INTO facts (name, value) VALUES ('what?', ?)", {"kept"}), 1);
  db->commit();
  EXPECT_EQ(fact(*db, "lost"), std::nullopt);
  EXPECT_EQ(fact(*db, "what?"), "kept");
}

TEST_F(Store, HistoryIsTheWindowAndTheStepsInForceAtItsStart) {
  for (const int time : {100, 200, 300}) {
    save_step(*db, CapacityStep{.time = at_ms(time), .cluster = "main", .gpus = time});
    ShareWriter{}.save(*db, std::vector{ShareStep{.time = at_ms(time), .cluster = "main", .portion = {.whole = time}}});
    save_run(*db, preempted_run(time, at_ms(time)));
  }
  const History history = load_history(*db, at_ms(250), at_ms(1000));
  ASSERT_EQ((std::vector{history.capacity.size(), history.shares.size(), history.runs.size()}),
            (std::vector<std::size_t>{2, 2, 1}));
  EXPECT_EQ(history.capacity.front().gpus, 200);
  EXPECT_EQ(history.shares.front().portion.whole, 200);
}

TEST_F(Store, WhatAReservationLeavesUnusedIsChargedUntilItsEndWhetherOrNotAServerRanThen) {
  ReservationRecord paper{.series = ReservationId{1}, .name = "paper"};
  paper.terms = {.id = paper.series, .budget = BudgetId{3}, .cluster = "main", .begin = at_ms(100), .end = at_ms(500)};
  paper.rate = 8;
  paper.nodes = {{"n1", at_ms(100)}, {"n2", at_ms(150)}};
  add_reservation(*db, paper);
  EXPECT_TRUE(static_cast<ReservationStatus>(load_reservation(*db, paper.series).value()) == paper);
  for (const auto& [time, rate] : {std::pair{100, 8}, {200, 5}, {300, 2}}) {
    save_step(*db, UnusedStep{.time = at_ms(time), .reservation = paper.series, .rate = rate});
  }
  EXPECT_EQ(charges_since(*db, at_ms(250), at_ms(400)).at({"main", BudgetId{3}}), 50 * 5 + 100 * 2);
  EXPECT_EQ(charges_since(*db, at_ms(250), at_ms(900)).at({"main", BudgetId{3}}), 50 * 5 + 200 * 2);
  EXPECT_EQ(verify_store(*db, Scratch::on_postgres(), at_ms(900)).clusters.at("main").charged,
            100 * 8 + 100 * 5 + 200 * 2);

  const auto rates_at = [&](int now) {
    std::vector<MilliGpus> rates;
    for (const UnusedStep& step : load_history(*db, at_ms(250), at_ms(now)).unused) rates.push_back(step.rate);
    return rates;
  };
  EXPECT_EQ(rates_at(400), (std::vector<MilliGpus>{5, 2}));
  EXPECT_EQ(rates_at(900), (std::vector<MilliGpus>{5, 2, 0}));

  save_step(*db, UnusedStep{.time = at_ms(400), .reservation = paper.series, .rate = 9});
  EXPECT_EQ(verify_store(*db, Scratch::on_postgres(), at_ms(900)).fault_count, 1);
}

TEST_F(Store, MigratingTwiceWritesNothingAndANewerFormatIsRefused) {
  const std::uint64_t writes = db->writes();
  migrate(*db);
  EXPECT_EQ(db->writes(), writes);
  save_fact(*db, "format", newest_format() + 1);
  EXPECT_THROW(migrate(*db), InputError);
}

TEST_F(Store, OneConnectionLeadsAtATime) {
  const auto other = scratch.open();
  ASSERT_TRUE(db->try_lead());
  EXPECT_FALSE(other->try_lead());
  db.reset();
  for (int tries = 0; tries < 1000 && !other->try_lead(); ++tries) std::this_thread::sleep_for(Duration{10});
  EXPECT_TRUE(other->try_lead());
}

TEST_F(Store, ABackupRestoresEveryRowIntoAnEmptyStoreOnly) {
  const RunRecord run = preempted_run(1, at_ms(5));
  save_run(*db, run);
  db->execute(
      "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 5001) "
      "INSERT INTO environments SELECT i, '[]' FROM n");
  db->commit();
  const std::filesystem::path file = scratch.folder() / "backup.db";
  db->snapshot([&] { write_backup(*db, scratch.address(), file); });

  const Scratch empty;
  restore_backup(file, empty.address(), BackupAge::latest);
  EXPECT_TRUE(runs_of(*empty.open(), JobId{1}) == std::vector{run});
  EXPECT_EQ(empty.open()->scalar<int>("SELECT COUNT(*) FROM environments"), 5001);
  EXPECT_THROW(restore_backup(file, scratch.address(), BackupAge::latest), InputError);
}

TEST(StoreAddress, NeverShowsAPassword) {
  for (const char* url : {"postgres://me:secret@db/lab", "postgresql://db/lab?password=secret",
                          "postgres://db/lab?password=se@cret", "postgres://me:se?cret@db/lab"}) {
    EXPECT_EQ(StoreAddress::of(url, "").describe(), "postgres://db/lab");
  }
}

}  // namespace
}  // namespace bursar
