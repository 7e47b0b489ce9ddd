// gRPC's standard health service, the client for it that --check-health runs, and systemd's
// equivalent.
#pragma once

#include <atomic>

#include "absl/status/status.h"
#include "grpc/health/v1/health.grpc.pb.h"
#include "server/config.h"

namespace sparsewire::server {

// Replaces gRPC's built-in implementation, whose threads take over the polling of all sockets and
// thereby add a thread wake-up to every message of every call.
//
// Watch is unimplemented, as the protocol allows: each Watch call would block a thread
// indefinitely.
class HealthService final : public grpc::health::v1::Health::Service {
 public:
  void set_serving(bool serving) { serving_ = serving; }

  grpc::Status Check(grpc::ServerContext* /*context*/,
                     const grpc::health::v1::HealthCheckRequest* request,
                     grpc::health::v1::HealthCheckResponse* response) override {
    if (!request->service().empty() && request->service() != "sparsewire.v1.Sparsewire") {
      return {grpc::StatusCode::NOT_FOUND, "the server has no such service"};
    }
    using Response = grpc::health::v1::HealthCheckResponse;
    response->set_status(serving_ ? Response::SERVING : Response::NOT_SERVING);
    return grpc::Status::OK;
  }

 private:
  std::atomic<bool> serving_ = false;
};

// Tells systemd that a unit with Type=notify has started. Does nothing outside such a unit.
void NotifySystemdReady();

// Returns OK if the server that listens on `config.listen` reports SERVING.
absl::Status CheckHealth(const Config& config);

}  // namespace sparsewire::server
