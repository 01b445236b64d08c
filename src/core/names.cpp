#include <array>
#include <utility>

#include "core/node.hpp"
#include "core/reasons.hpp"

namespace bursar {
namespace {

using namespace std::string_view_literals;

// Each in the order of its enumeration.
constexpr std::array kServiceNames{"up"sv, "draining"sv, "down"sv};
constexpr std::array kBookingCauseNames{"booked"sv, "earlier"sv, "node_failed"sv, "clearing"sv};
constexpr std::array kStopCauseNames{
    "funded_job"sv,    "debug_job"sv,   "booking"sv,        "drain"sv,     "priority"sv,  "put_first"sv,
    "lighter_user"sv,  "owed_budget"sv, "lower_standing"sv, "saving_up"sv, "idle"sv,      "node_failed"sv,
    "administrator"sv, "requested"sv,   "start_failed"sv,   "cancelled"sv, "time_limit"sv};

static_assert(kStopCauseNames.size() == std::to_underlying(StopCause::time_limit) + 1U);

template <typename Enum, std::size_t kCount>
std::optional<Enum> enumerator_named(const std::array<std::string_view, kCount>& names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(Service service) { return kServiceNames.at(std::to_underlying(service)); }
std::string_view name_of(StopCause cause) { return kStopCauseNames.at(std::to_underlying(cause)); }
std::string_view name_of(BookingCause cause) { return kBookingCauseNames.at(std::to_underlying(cause)); }

std::optional<StopCause> stop_cause_named(std::string_view name) {
  return enumerator_named<StopCause>(kStopCauseNames, name);
}

std::optional<BookingCause> booking_cause_named(std::string_view name) {
  return enumerator_named<BookingCause>(kBookingCauseNames, name);
}

}  // namespace bursar
