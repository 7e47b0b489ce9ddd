// The RPC handlers, independent of gRPC. Each receives the first message of its request, and reads
// any later ones through Call.
#pragma once

#include "absl/status/statusor.h"
#include "server/rpc/call.h"
#include "server/state.h"
#include "sparsewire/v1/sparsewire.pb.h"

namespace sparsewire::server {

absl::Status HandleSpGEMM(ServerState& state, const v1::SpGEMMRequest& request, Call& call);
absl::Status HandleEstimate(ServerState& state, const v1::SpGEMMRequest& request, Call& call);
absl::Status HandleAnalyze(ServerState& state, const v1::SpGEMMRequest& request, Call& call);
absl::Status HandleSpMM(ServerState& state, const v1::SpMMRequest& request, Call& call);
absl::Status HandleArrayOperation(ServerState& state, const v1::ArrayRequest& request, Call& call);
absl::Status HandleTimeSpMM(ServerState& state, const v1::TimeSpMMRequest& request, Call& call);
absl::Status HandleMicrobenchmarks(ServerState& state, const v1::MicrobenchmarkOptions& request,
                                   Call& call);

absl::Status HandleStore(ServerState& state, const v1::StoreRequest& request, Call& call);
absl::Status HandleFetch(ServerState& state, const v1::HandleRequest& request, Call& call);
absl::StatusOr<v1::Matrix> HandleDescribe(ServerState& state, const v1::HandleRequest& request);
absl::StatusOr<v1::ListReply> HandleList(ServerState& state, const v1::ListRequest& request);
absl::StatusOr<v1::ReleaseReply> HandleRelease(ServerState& state,
                                               const v1::HandleRequest& request);
absl::StatusOr<v1::ServerInfo> HandleServerInfo(ServerState& state,
                                                const v1::ServerInfoRequest& request);

}  // namespace sparsewire::server
