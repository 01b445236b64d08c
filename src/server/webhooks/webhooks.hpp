#pragma once

namespace bursar {

class Configuration;
struct Observers;

void install_webhooks(Observers& observers, Configuration& configuration);

}  // namespace bursar
