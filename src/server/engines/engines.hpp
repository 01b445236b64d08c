#pragma once

#include <vector>

#include "server/base/engine_kind.hpp"

namespace bursar {

EngineKind local_engine_kind();
EngineKind slurm_engine_kind();
EngineKind kubernetes_engine_kind();

// The first is the default.
inline std::vector<EngineKind> engine_kinds() {
  return {local_engine_kind(), slurm_engine_kind(), kubernetes_engine_kind()};
}

}  // namespace bursar
