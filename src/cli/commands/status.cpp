#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "formats/durations.hpp"
#include "formats/json.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

std::string server_facts(const JsonFields& status, const Endpoint& endpoint) {
  const Duration uptime = status.required(&JsonFields::time, "now") - status.required(&JsonFields::time, "started_at");
  Table facts{{{""}, {""}}};
  facts.add({"Server", fmt::format("{}, up {}", endpoint.address, format_rough_duration(uptime))});
  facts.add({"Version", status.required_text("version")});
  if (status.text("role") == "standby") facts.add({"Role", "standby: another server leads"});
  if (status.flag("shadow") == true) facts.add({"Mode", "shadow: it watches, and changes nothing"});
  if (const auto store = status.object("store")) facts.add({"Store", store->required_text("kind")});
  if (const auto jobs = status.object("jobs")) {
    facts.add({"Jobs", fmt::format("{} running, {} stopping, {} queued", jobs->required_integer("running"),
                                   jobs->required_integer("stopping"), jobs->required_integer("queued"))});
  }
  return facts.text();
}

std::string clusters_table(const JsonFields& status) {
  std::vector<Column> columns{{"CLUSTER"}, {"ENGINE"}};
  for (const char* title : {"NODES", "GPUS", "FUNDED", "FREE", "OTHERS", "IDLE", "OUT", "ASKED FOR"}) {
    columns.push_back({title, Align::right});
  }
  Table table{std::move(columns)};
  for (const JsonFields& cluster : status.objects("clusters")) {
    std::vector<std::string> cells{cluster.required_text("name"), cluster.required_text("engine"),
                                   std::to_string(cluster.required_integer("nodes"))};
    const JsonFields gpus = cluster.required(&JsonFields::object, "gpus");
    for (const char* part : {"capacity", "funded", "free", "held_by_others", "idle", "out_of_service", "queued"}) {
      cells.push_back(std::to_string(gpus.required_integer(part)));
    }
    table.add(std::move(cells));
  }
  return table.empty() ? "" : "\n" + table.text();
}

std::string remarks_text(const JsonFields& status) {
  std::string troubles;
  std::string notes;
  const auto add = [](std::string& text, std::string_view label, const std::string& remark) {
    text += fmt::format("{}: {}\n", label, terminal_safe(remark));
  };
  if (const auto store = status.object("store"); store && store->has("trouble")) {
    add(troubles, "Trouble with the store", store->required_text("trouble"));
  }
  for (const JsonFields& cluster : status.objects("clusters")) {
    const std::string name = terminal_safe(cluster.required_text("name"));
    if (const auto trouble = cluster.text("trouble")) add(troubles, "Trouble on " + name, *trouble);
    if (cluster.flag("synced") == false) add(troubles, "Not scheduling on " + name, "its engine has yet to report");
    for (const std::string& note : cluster.texts("notes")) add(notes, "Note on " + name, note);
  }
  for (const std::string& warning : status.texts("warnings")) add(troubles, "Warning", warning);
  for (const std::string& note : status.texts("notes")) add(notes, "Note", note);
  return troubles.empty() && notes.empty() ? "" : "\n" + troubles + notes;
}

int print_status(const Arguments& arguments) {
  const Client client{arguments};
  print_answer(arguments, client.get("/v1/status"), [&client](const JsonFields& status) {
    return server_facts(status, client.endpoint()) + clusters_table(status) + remarks_text(status);
  });
  return 0;
}

}  // namespace

Command status_command() {
  return {
      .name = "status",
      .summary = "Show the server's health, and where each cluster's GPUs are",
      .details =
          "A cluster's GPUs are held by funded jobs, by free jobs or by others outside bursar, or are idle or "
          "out of service. In shadow mode it also shows what bursar would have done differently.",
      .examples = {"bursar status"},
      .json = true,
      .run = print_status,
  };
}

}  // namespace bursar
