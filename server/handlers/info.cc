// The handler of GetServerInfo.
#include "proto/codec/limits.h"
#include "proto/codec/messages.h"
#include "server/handlers/handlers.h"

namespace sparsewire::server {

absl::StatusOr<v1::ServerInfo> HandleServerInfo(ServerState& state,
                                                const v1::ServerInfoRequest& /*request*/) {
  const Config& config = state.config;
  v1::ServerInfo info;
  wire::Encode(GetMachineInfo(), info);
  wire::Encode(GetSpMMKernelInfo(), *info.mutable_spmm_kernels());
  info.set_threads(config.threads);
  if (state.get_cipher) info.set_cipher(state.get_cipher());
  info.set_profile(state.GetActiveProfileName());
  info.set_device(GetDeviceDescription());
  info.set_emulated(config.emulated);

  v1::ServerInfo::Limits& limits = *info.mutable_limits();
  limits.set_memory_bytes(config.memory_limit);
  limits.set_call_memory_bytes(state.budget.call_limit());
  limits.set_rows(kMaxRows);
  limits.set_cols(kMaxCols);
  limits.set_message_bytes(wire::kMaxRequestBytes);
  limits.set_calls(config.max_calls);
  limits.set_queued_calls(config.max_queue);
  limits.set_stored_objects(Store::kMaxObjects);
  limits.set_queue_seconds(config.queue_timeout);
  limits.set_stall_seconds(config.stall_timeout);
  limits.set_store_idle_seconds(config.store_timeout);

  const MemoryBudget::Usage usage = state.budget.usage();
  info.set_reserved_bytes(usage.reserved_bytes);
  info.set_stored_bytes(usage.stored_bytes);
  return info;
}

}  // namespace sparsewire::server
