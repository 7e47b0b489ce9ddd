// The state that all calls share.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "server/admission/active_calls.h"
#include "server/admission/memory_budget.h"
#include "server/config.h"
#include "server/store.h"
#include "sparsewire/context.h"
#include "sparsewire/machine.h"
#include "sparsewire/speedup_sampler.h"

namespace sparsewire::server {

// A machine profile, and the speedup measurements that correct its estimates.
struct ActiveProfile {
  std::shared_ptr<const MachineProfile> profile;  // Null selects the built-in profile.
  SpeedupSampler sampler;
};

struct ServerState {
  explicit ServerState(Config settings) : config(std::move(settings)) {}

  std::string GetActiveProfileName() const {
    return GetProfileName(active_profile.load()->profile.get());
  }

  const Config config;
  // Each call holds the value that this had when the call started.
  std::atomic<std::shared_ptr<ActiveProfile>> active_profile{std::make_shared<ActiveProfile>()};
  std::atomic<bool> is_starting = false;  // Calls are rejected until the first profile is active.
  std::mutex tuning_mutex;                // Held by the active Tune call.
  std::string host_and_port;              // For Report::server.
  int listen_port = 0;
  std::function<std::string()> get_cipher;  // Returns the negotiated TLS cipher suite; may be null.
  ActiveCallRegistry calls{config.max_calls, Seconds(config.stall_timeout)};
  MemoryBudget budget{{config.memory_limit, config.max_queue, Seconds(config.queue_timeout)}};
  Store store{Seconds(config.store_timeout)};
};

}  // namespace sparsewire::server
