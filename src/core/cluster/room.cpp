#include "core/cluster/room.hpp"

#include <bit>
#include <tuple>

namespace bursar::core {

SlotSet slot_set(const std::vector<int>& slots) {
  SlotSet set = 0;
  for (const int slot : slots) set |= slot >= 0 && slot < kMostSlots ? slot_bit(slot) : 0;
  return set;
}

std::vector<int> slot_list(SlotSet slots) {
  std::vector<int> list;
  for (; slots != 0; slots &= slots - 1) list.push_back(std::countr_zero(slots));
  return list;
}

Room Room::in_slots(Resources each, SlotSet slots, std::int32_t of_slot) {
  Room room{.counted = each, .slots = std::vector<std::int32_t>(std::bit_width(slots))};
  room.counted.gpus -= std::popcount(slots);
  for (; slots != 0; slots &= slots - 1) room.slots[std::countr_zero(slots)] = of_slot;
  return room;
}

void Room::add_slots(const Room& other, int sign) {
  slots.resize(std::max(slots.size(), other.slots.size()));
  for (std::size_t slot = 0; slot < other.slots.size(); ++slot) slots[slot] += sign * other.slots[slot];
}

bool Room::is_overdrawn() const { return !covers({}) || slots_with(0) < std::ssize(slots); }

bool Room::covers_with_slots(const Need& need) const {
  int whole = 0;
  int shared = 0;
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    if ((need.slots & slot_bit(slot)) != 0 && slots[slot] >= need.of_slot)
      ++(slots[slot] < kWholeSlot ? shared : whole);
  }
  const int spare = slots_with(kWholeSlot) + counted.gpus;
  Resources usable = counted;
  usable.gpus = spare < 0 ? spare : std::min(spare, whole) + shared;
  return usable.covers(need.each);
}

Room Room::toward(const Room& wanted) const {
  Room part{.counted = counted.toward(wanted.counted)};
  for (std::size_t slot = 0; slot < std::min(slots.size(), wanted.slots.size()); ++slot) {
    part.slots.push_back(std::max(0, std::min(slots[slot], wanted.slots[slot])));
  }
  return part;
}

std::int32_t Room::least_slack(const Need& need) const {
  std::int32_t least = kWholeSlot;
  for (const std::int32_t has : slots) least = has >= need.of_slot ? std::min(least, has - need.of_slot) : least;
  return least;
}

SlotSet Room::choose_slots(const Need& need, const Room& idle) const {
  const bool any_spare = slots_with(kWholeSlot) + counted.gpus > 0;
  std::vector<std::size_t> usable;
  for (std::size_t slot = 0; slot < slots.size(); ++slot) {
    const bool fits = slots[slot] >= need.of_slot && (any_spare || slots[slot] < kWholeSlot);
    if (fits && (need.slots & slot_bit(slot)) != 0) usable.push_back(slot);
  }
  std::ranges::sort(usable, {},
                    [&](std::size_t slot) { return std::tuple{idle.slots[slot] < need.of_slot, slots[slot], slot}; });
  SlotSet chosen = 0;
  for (const std::size_t slot : usable) chosen |= std::popcount(chosen) < need.each.gpus ? slot_bit(slot) : 0;
  return chosen;
}

}  // namespace bursar::core
