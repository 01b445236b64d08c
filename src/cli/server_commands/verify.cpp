#include <fmt/core.h>

#include <array>
#include <filesystem>
#include <utility>

#include "cli/client/client.hpp"
#include "cli/framework/output.hpp"
#include "cli/server_commands/named_store.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"
#include "server/operations/store_routes.hpp"
#include "store/backup.hpp"

namespace bursar {
namespace {

json::value verify_directly(const StoreAddress& address) {
  const auto store = open_existing_store(address);
  Verification found;
  store->snapshot([&] { found = verify_store(*store, address.is_postgres()); });
  return verification_json(found);
}

json::value verification_for(const Arguments& arguments) {
  const std::optional<StoreAddress> named = named_store(arguments);
  if (named && arguments.has("FILE")) throw InputError{"FILE, --state and --database each name a store: give only one"};
  if (named) return verify_directly(*named);
  if (arguments.has("FILE")) return verify_directly({.file = arguments.at("FILE")});

  const Client client{arguments};
  try {
    return parse_json(client.send({.target = "/v1/store/verification", .timeout = {}}).body);
  } catch (const Unreachable&) {
    const std::filesystem::path socket = client.endpoint().socket;
    const StoreAddress beside = StoreAddress::of("", socket.parent_path());
    if (socket.empty() || !std::filesystem::exists(beside.file)) throw;
    print_note(fmt::format("the server cannot be asked, so this is of {} alone", beside.describe()));
    return verify_directly(beside);
  }
}

std::string gpu_time_table(const JsonFields& verification) {
  constexpr auto kParts = std::to_array<std::pair<const char*, const char*>>({{"FUNDED", "funded"},
                                                                              {"FREE", "free"},
                                                                              {"OTHERS", "held_by_others"},
                                                                              {"IDLE", "idle"},
                                                                              {"OUT", "out_of_service"},
                                                                              {"CAPACITY", "capacity"},
                                                                              {"CHARGED", "charged"}});
  std::vector<Column> columns{{"GPU-HOURS"}};
  for (const auto& [title, part] : kParts) columns.push_back({title, Align::right});
  Table table{std::move(columns)};
  for (const JsonFields& cluster : verification.objects("clusters")) {
    std::vector<std::string> cells{cluster.required_text("name")};
    for (const auto& [title, part] : kParts) {
      cells.push_back(fmt::format("{:.2f}", cluster.number(fmt::format("{}_gpu_seconds", part)).value_or(0) / 3600));
    }
    table.add(std::move(cells));
  }
  return table.empty() ? "" : table.text() + "\n";
}

std::string verification_text(const JsonFields& verification) {
  std::string text = gpu_time_table(verification);
  for (const std::string& fault : verification.texts("faults"))
    text += fmt::format("Fault: {}\n", terminal_safe(fault));
  const std::int64_t faults = verification.required_integer("fault_count");
  return text + fmt::format("Checked {} and {}: {}.\n", counted(verification.required_integer("jobs"), "job"),
                            counted(verification.required_integer("runs"), "run"),
                            faults == 0 ? "the ledger adds up" : counted(faults, "fault"));
}

}  // namespace

int run_verify(const Arguments& arguments) {
  const json::value verification = verification_for(arguments);
  print_answer(arguments, verification, verification_text);
  return verification.at("ok").as_bool() ? 0 : 1;
}

}  // namespace bursar
