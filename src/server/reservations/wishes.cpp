#include "server/reservations/wishes.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "formats/durations.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"
#include "server/base/denied.hpp"
#include "server/budgets/budgets.hpp"
#include "server/budgets/naming.hpp"
#include "server/budgets/proposals.hpp"
#include "server/runtime/context.hpp"
#include "server/runtime/sentences.hpp"
#include "store/reservations.hpp"

namespace bursar {
namespace {

constexpr int kMostOccurrences = 100;
constexpr std::size_t kLongestReservationName = 64;
constexpr Duration kFurthestReservation = std::chrono::days{2 * 366};
constexpr Duration kJustNow = std::chrono::minutes{1};  // For a client's "now", by its own clock.

// It has to pass through a URL, Slurm's Comment and a shell.
std::string reservation_name_in(const JsonFields& request) {
  std::string name = request.text("name").value_or("");
  const auto is_plain = [](char each) { return is_letter(each) || is_digit(each); };
  const auto fits = [&](char each) { return is_plain(each) || std::string_view{"-_."}.contains(each); };
  if (name.size() > kLongestReservationName || !std::ranges::all_of(name, fits) ||
      (!name.empty() && !is_plain(name[0]))) {
    throw InputError{
        fmt::format("{} is no name for a reservation: use up to {} letters, digits and - _ . that begin with "
                    "a letter or a digit",
                    in_quotes(name), kLongestReservationName)};
  }
  return name;
}

BudgetId reserving_budget(const Context& context, const std::string& person, const JsonFields& request) {
  if (const auto named = request.text("budget")) return budget_called(context.budgets(), *named).id;
  const BudgetChoice own = choose_budget(context, {.person = person});
  if (own.to_open) throw InputError{"a reservation needs a budget to pay for it: name one with --budget"};
  return own.budget;
}

void read_span(const JsonFields& request, Time now, ReservationWish& wish) {
  wish.from = request.time("from");
  if (wish.from && *wish.from < now - kJustNow) {
    throw InputError{fmt::format("{} has passed; give a later time, or none to begin now", format_time(*wish.from))};
  }
  if (wish.from && *wish.from <= now) wish.from.reset();
  const std::optional<Time> until = request.time("until");
  if (until.has_value() == request.has("for_seconds"))
    throw InputError{"say when it ends, with either --for or --until"};
  wish.length = until ? *until - wish.from.value_or(now) : request.required(&JsonFields::duration, "for_seconds");
  if (until) wish.from = wish.from.value_or(now);  // So that its end stays where it is while it awaits approval.
  if (wish.length < std::chrono::seconds{1})
    throw InputError{"a reservation must end after it begins: give a later end"};
}

void read_repeats(const JsonFields& request, ReservationWish& wish) {
  if (request.has("every_seconds") != request.has("times")) {
    throw InputError{"a reservation that repeats needs both --every and --times; add the other"};
  }
  wish.times = static_cast<int>(request.integer("times", 1, kMostOccurrences).value_or(1));
  if (wish.times == 1) return;
  wish.every = request.required(&JsonFields::duration, "every_seconds");
  if (wish.every > wish.length) return;
  throw InputError{fmt::format("it lasts {}, so it cannot repeat every {}: make one long reservation instead",
                               format_duration(wish.length), format_duration(wish.every))};
}

// A weekly class stays at its hour when the clocks change.
Time repeated(Time first, Duration later) {
  const auto days = std::chrono::floor<std::chrono::days>(later);
  return days == later ? days_later(first, days) : first + later;
}

}  // namespace

ReservationWish wish_in(const Context& context, const std::string& person, const JsonFields& request) {
  const std::optional<std::int64_t> gpus = request.integer("gpus", 1, kMostGpus);
  if (!gpus) request.refuse("gpus", "is missing; say how many in all");
  ReservationWish wish{.name = reservation_name_in(request),
                       .budget = reserving_budget(context, person, request),
                       .person = person,
                       .reason = reason_in(request),
                       .cluster = request.text("cluster").value_or(""),
                       .gpu_type = request.text("gpu_type").value_or(""),
                       .gpus = static_cast<int>(*gpus)};
  require_cluster(context, wish.cluster);
  const Time now = context.clock().to_wall(context.now());
  read_span(request, now, wish);
  read_repeats(request, wish);
  if (wish.from.value_or(now) + wish.every * (wish.times - 1) + wish.length > now + kFurthestReservation) {
    throw InputError{"a reservation must be over within two years: make it sooner or shorter"};
  }
  return wish;
}

json::object stored_wish(const ReservationWish& wish) {
  return {{"name", wish.name},
          {"budget", std::to_underlying(wish.budget)},
          {"person", wish.person},
          {"reason", wish.reason},
          {"cluster", wish.cluster},
          {"gpu_type", wish.gpu_type},
          {"gpus", wish.gpus},
          {"from", json_time(wish.from)},
          {"length", wish.length.count()},
          {"every", wish.every.count()},
          {"times", wish.times}};
}

ReservationWish wish_from_store(const JsonFields& stored) {
  return {.name = stored.required_text("name"),
          .budget = static_cast<BudgetId>(stored.required_integer("budget")),
          .person = stored.required_text("person"),
          .reason = stored.required_text("reason"),
          .cluster = stored.required_text("cluster"),
          .gpu_type = stored.required_text("gpu_type"),
          .gpus = stored.required(&JsonFields::count, "gpus"),
          .from = stored.time("from"),
          .length = Duration{stored.required_integer("length")},
          .every = Duration{stored.required_integer("every")},
          .times = stored.required(&JsonFields::count, "times")};
}

bool is_retry_of(const ReservationWish& wish, const ReservationWish& earlier, Duration since, Time wall) {
  constexpr Duration kLongestRetry = std::chrono::minutes{5};
  const Duration slack = since <= kLongestRetry ? since + std::chrono::seconds{2} : Duration{};
  const auto agrees = [](const std::string& asked, const std::string& given) {
    return asked.empty() || same_ignoring_case(asked, given);
  };
  const Time begin = wish.from.value_or(wall);
  const Time earlier_begin = earlier.from.value_or(wall - since);
  return wish.person == earlier.person && wish.budget == earlier.budget && wish.gpus == earlier.gpus &&
         wish.times == earlier.times && (wish.name.empty() || wish.name == earlier.name) &&
         agrees(wish.cluster, earlier.cluster) && agrees(wish.gpu_type, earlier.gpu_type) &&
         begin - earlier_begin <= slack &&
         std::chrono::abs(begin + wish.length - (earlier_begin + earlier.length)) <= slack &&
         earlier_begin - begin <= std::min(kLongestRetry + slack, wish.length / 2);  // It may wait for others' grace.
}

std::vector<Reservation> occurrences_of(const Context& context, const ReservationWish& wish) {
  const Time first = wish.from.value_or(context.clock().to_wall(context.now()));
  std::int64_t id = std::to_underlying(next_reservation_id(context.db()));
  std::vector<Reservation> occurrences;
  for (int number = 0; number < wish.times; ++number) {
    const Time begin = context.clock().from_wall(number == 0 ? first : repeated(first, wish.every * number));
    if (begin + wish.length <= context.now()) continue;
    occurrences.push_back({.id = ReservationId{id++},
                           .budget = wish.budget,
                           .person = wish.person,
                           .cluster = wish.cluster,
                           .gpus = wish.gpus,
                           .gpu_type = wish.gpu_type,
                           .begin = std::max(begin, context.now()),
                           .end = begin + wish.length});
  }
  if (occurrences.empty()) throw Denied{Denial::conflict, "the time that it was for has passed; deny the request"};
  return occurrences;
}

std::string wish_in_words(const Context& context, const ReservationWish& wish) {
  const std::string repeats =
      wish.times == 1 ? "" : fmt::format(", {} times, every {}", wish.times, format_duration(wish.every));
  return fmt::format("{}{} of {}{}{} for {}, from {} for {}{}", wish.name.empty() ? "a reservation" : "reservation ",
                     wish.name, counted(wish.gpus, "GPU"), wish.gpu_type.empty() ? "" : " (" + wish.gpu_type + ')',
                     wish.cluster.empty() ? "" : " on " + wish.cluster, budget_path(context, wish.budget),
                     wish.from ? format_time(*wish.from) : "now", format_duration(wish.length), repeats);
}

}  // namespace bursar
