#include <fmt/format.h>

#include "cli/client/client.hpp"
#include "cli/commands/commands.hpp"
#include "cli/framework/output.hpp"
#include "cli/jobs/job_text.hpp"
#include "formats/quantities.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"
#include "formats/times.hpp"

namespace bursar {
namespace {

constexpr std::size_t kMostJobsOfANode = 8;

std::string node_jobs_text(const JsonFields& node) {
  std::vector<std::int64_t> jobs = node.integers("jobs");
  const std::size_t more = jobs.size() - std::min(jobs.size(), kMostJobsOfANode);
  jobs.resize(jobs.size() - more);
  return fmt::format("{}{}", fmt::join(jobs, ","), more > 0 ? fmt::format(" +{}", more) : "");
}

std::string node_reason_text(const JsonFields& node) {
  const auto drain = node.object("drain");
  if (!drain) {
    const auto health = node.object("health");
    return health && health->flag("ok") == false ? "fails its check: " + health->required_text("output") : "";
  }
  std::string text = drain->text("person").value_or(spaced(drain->required_text("source")));
  if (const auto by = drain->time("by"); by && node.text("service") == "up") {
    text = fmt::format("drains at {}, by {}", format_time_near(*by, wall_time()), text);
  }
  const std::string reason = drain->required_text("reason");
  return reason.empty() ? text : text + ": " + reason;
}

std::string nodes_table(const json::array& nodes) {
  Table table{{{"NODE"},
               {"CLUSTER"},
               {"TYPE"},
               {"STATE"},
               {"GPUS", Align::right},
               {"IDLE", Align::right},
               {"UTILIZATION", Align::right},
               {"JOBS"},
               {"REASON"}}};
  for (const json::value& value : nodes) {
    const JsonFields node{value};
    const std::optional<double> utilization = node.number("utilization");
    table.add({node.required_text("name"), node.required_text("cluster"), node.text("gpu_type").value_or("-"),
               node.required_text("state"), std::to_string(node.required_integer("gpus")),
               std::to_string(node.required_integer("idle_gpus")), utilization ? format_percent(*utilization, 0) : "-",
               node_jobs_text(node), node_reason_text(node)});
  }
  return table.text();
}

int print_nodes(const Arguments& arguments) {
  std::string target = "/v1/nodes";
  if (const auto cluster = arguments.value("cluster")) add_query(target, "cluster", *cluster);
  const json::array nodes = Client{arguments}.list(target);
  if (arguments.has("json")) {
    print_json(nodes);
  } else {
    fmt::print("{}", nodes_table(nodes));
  }
  return 0;
}

std::string node_outcome_text(const JsonFields& node) {
  const std::string state = node.required_text("state");
  const std::string reason = node_reason_text(node);
  std::string text = fmt::format("{} is {}", node.required_text("name"), state);
  if (!reason.empty()) text += fmt::format(" ({})", reason);
  if (state == "draining") text += fmt::format(", with {} to stop", counted(node.integers("jobs").size(), "job"));
  return terminal_safe(text) + '\n';
}

std::string node_target(const std::string& name) { return "/v1/nodes/" + url_escaped(name); }

// With --json, one node is an object and several are an array.
int change_nodes(const Arguments& arguments, const std::string& action, const json::object& body) {
  const Client client{arguments};
  const std::vector<std::string> names = arguments.values("NODE");
  // A wrong name must change nothing.
  for (const std::string& name : names) std::ignore = client.get(node_target(name));
  if (arguments.has("now") && !confirm("Stop every job there, protected or not?")) return 1;

  json::array nodes;
  for (const std::string& name : names) {
    nodes.push_back(client.post(node_target(name) + action, body));
    if (!arguments.has("json")) print_text(node_outcome_text(JsonFields{nodes.back()}));
  }
  if (arguments.has("json")) print_json(nodes.size() == 1 ? nodes.front() : json::value(nodes));
  return 0;
}

int drain_nodes(const Arguments& arguments) {
  json::object body{{"reason", arguments.value("reason").value_or("")}, {"now", arguments.has("now")}};
  if (const auto by = arguments.value("by")) {
    body["by"] = json_time(about("--by", [&] { return parse_future_time(*by, wall_time()); }));
  }
  return change_nodes(arguments, "/drain", body);
}

int undrain_nodes(const Arguments& arguments) { return change_nodes(arguments, "/undrain", {}); }

Operand node_operand() {
  return {.name = "NODE",
          .help = "Its name, or CLUSTER:NAME where several clusters have one of that name",
          .arity = Arity::some,
          .completes = Completes::node};
}

}  // namespace

Command nodes_command() {
  return {
      .name = "nodes",
      .summary = "List the nodes, their jobs, and why any is out of service",
      .details =
          "A node is up, draining (its jobs stop as their protections end), drained, repairing, held (for a "
          "person) or down. IDLE counts the GPUs that a job could have now. UTILIZATION is that of its jobs, or - "
          "if it is not measured.",
      .options = {{.name = "cluster", .value = "NAME", .help = "Only this cluster's"}},
      .examples = {"bursar nodes"},
      .json = true,
      .run = print_nodes,
  };
}

Command drain_command() {
  return {
      .name = "drain",
      .summary = "Take nodes out of service",
      .details =
          "A draining node takes no new work. Each of its jobs is stopped when its protection ends, and is queued "
          "again. The drain stays until `bursar undrain`. For administrators.",
      .operands = {node_operand()},
      .options = {{.name = "reason", .value = "TEXT", .help = "Why, for everyone to see"},
                  {.name = "by", .value = "TIME", .help = "Plan it: until then, take work that can be stopped in time"},
                  {.name = "now", .help = "Stop its jobs at once and refund their runs; needs --reason"}},
      .examples = {"bursar drain node3 --reason 'replace a fan'", "bursar drain node3 node4 --by 18:00",
                   "bursar drain node3 --now --reason 'coolant leak'"},
      .json = true,
      .run = drain_nodes,
  };
}

Command undrain_command() {
  return {
      .name = "undrain",
      .summary = "Put nodes back in service",
      .details =
          "Lifts a drain or a plan for one, releases a node that is held for a person, and asks the engine to lift "
          "a drain of its own. A node that still fails its check is drained again. For administrators.",
      .operands = {node_operand()},
      .examples = {"bursar undrain node3"},
      .json = true,
      .run = undrain_nodes,
  };
}

}  // namespace bursar
