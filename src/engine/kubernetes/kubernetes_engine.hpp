#pragma once

#include <memory>

#include "engine/engine.hpp"
#include "engine/kubernetes/settings.hpp"

namespace bursar {

// Throws InputError if it finds no usable credentials. It contacts the cluster only once it is started.
std::unique_ptr<Engine> make_kubernetes_engine(KubernetesSettings settings);

}  // namespace bursar
