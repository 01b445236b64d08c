#include "engine/slurm/doctor.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "cli/commands/slurm_options.hpp"
#include "cli/framework/output.hpp"
#include "cli/server_commands/server_commands.hpp"
#include "formats/json.hpp"
#include "formats/table.hpp"
#include "formats/text.hpp"

namespace bursar {
namespace {

json::array findings_json(const std::vector<Finding>& findings) {
  json::array all;
  for (const Finding& finding : findings) {
    all.push_back(json::object{{"check", finding.check},
                               {"verdict", name_of(finding.verdict)},
                               {"found", finding.found},
                               {"fix", finding.fix.empty() ? json::value{} : json::value(finding.fix)}});
  }
  return all;
}

void print_findings(const std::vector<Finding>& findings, std::size_t problems) {
  Table table{{{"RESULT"}, {"CHECK"}, {"FOUND"}}};
  for (const Finding& finding : findings) {
    table.add({std::string{name_of(finding.verdict)}, finding.check, finding.found});
    if (!finding.fix.empty()) table.add({"", "", "-> " + finding.fix});
  }
  fmt::print("{}\n{}\n", table.text(),
             problems == 0 ? "The cluster is ready for `bursar serve --engine slurm`."
                           : fmt::format("Mend {}, and restart slurmctld.", counted(problems, "problem")));
}

}  // namespace

int run_doctor(const Arguments& arguments) {
  const auto findings = examine_cluster(slurm_settings(arguments));
  const auto problems = static_cast<std::size_t>(std::ranges::count(findings, Verdict::problem, &Finding::verdict));
  if (arguments.has("json")) {
    print_json(findings_json(findings));
  } else {
    print_findings(findings, problems);
  }
  return problems == 0 ? 0 : 1;
}

}  // namespace bursar
