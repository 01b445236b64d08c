#include "server/utilization/utilization.hpp"

#include <memory>

#include "server/server.hpp"
#include "server/utilization/sampler.hpp"
#include "server/utilization/use_listing.hpp"

namespace bursar {

void install_utilization(Server& server) {
  const auto sampler =
      std::make_shared<Sampler>(server, server.configuration().section("utilization", read_utilization_settings));

  Observers& observers = server.observers();
  observers.load.add([sampler](Control& control) { sampler->load(control); });
  observers.job.add([sampler](Control& control, const JobEvent& event) {
    if (event.change == JobChange::run_ended) sampler->forget(control, event.job.id());
  });
  observers.warn.add([sampler](const Control& control, const Job& job, std::vector<std::string>& warnings) {
    sampler->add_warning(control, job, warnings);
  });
  observers.alert.add([sampler](const Control&, std::vector<std::string>& alerts) { sampler->add_alerts(alerts); });
  observers.stopping.add([sampler] { sampler->stop(); });

  server.every(std::chrono::seconds{1}, [sampler](Control& control) { sampler->tick(control); });
  add_use_listing(server, *sampler);
}

}  // namespace bursar
