// The main library's side of the plug-in.
#pragma once

#include "cuda/plugin_api.h"

namespace runnel::cuda {

/// Opens the plug-in on first use. It is an error if this build has none.
const RunnelCudaApi& plugin();

/// Throws the plug-in's last error unless all is well.
void check(RunnelCudaStatus status);

}  // namespace runnel::cuda
