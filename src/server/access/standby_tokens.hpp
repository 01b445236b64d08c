#pragma once

#include <memory>

namespace bursar {

class ControlLoop;
class Tasks;
struct AccessState;
struct Observers;

// Has a standby follow the tokens that the leader makes and revokes, so that Prometheus can scrape it too.
void follow_tokens_on_standby(Tasks& tasks, Observers& observers, const ControlLoop& loop,
                              const std::shared_ptr<AccessState>& access);

}  // namespace bursar
