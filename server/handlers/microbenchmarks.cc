// The handler of RunMicrobenchmarks.
#include "core/base/status.h"
#include "proto/codec/field_codec.h"
#include "server/handlers/handlers.h"
#include "server/handlers/request_scope.h"
#include "sparsewire/measurement.h"

namespace sparsewire::server {

absl::Status HandleMicrobenchmarks(ServerState& state, const v1::MicrobenchmarkOptions& request,
                                   Call& call) {
  ASSIGN_OR_RETURN(MicrobenchmarkOptions options,
                   wire::DecodeStruct<MicrobenchmarkOptions>(request, wire::UnknownEnums::kReject));
  RequestScope scope(state, call);
  options.threads = scope.GetThreadCount(options.threads);
  RETURN_IF_ERROR(scope.Admit(0));
  ASSIGN_OR_RETURN(const MicrobenchmarkReport report, RunMicrobenchmarks(options, scope.context()));
  wire::FieldEncoder(*scope.reply().last().mutable_microbenchmarks()).EncodeFields(report);
  return scope.reply().Finish();
}

}  // namespace sparsewire::server
