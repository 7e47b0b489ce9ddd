// The server's configuration: one field for each flag. Timeouts are in seconds.
#pragma once

#include <cstdint>
#include <string>

namespace sparsewire::server {

struct Config {
  std::string listen = "127.0.0.1:50051";
  std::string metrics_listen = "127.0.0.1:9464";
  int threads = 1;
  int64_t memory_limit = 0;  // In bytes.
  std::string profile;
  std::string state_dir;
  bool no_counters = false;
  bool emulated = false;

  std::string tls_cert;
  std::string tls_key;
  std::string tls_client_ca;
  std::string token_file;
  bool insecure = false;

  int max_calls = 256;
  int max_queue = 64;
  double queue_timeout = 300;
  double stall_timeout = 30;
  double store_timeout = 3600;
  double drain_timeout = 25;  // Below Kubernetes' default termination grace period of 30 s.

  std::string log_format = "text";
  std::string log_level = "info";
};

}  // namespace sparsewire::server
