// Implements EngineFlags.
#include "client/cli/flags/engine_flags.h"

#include <utility>

#include "core/base/status.h"
#include "sparsewire/profile_file.h"

namespace sparsewire::cli {

EngineFlags::EngineFlags(const Flags& flags) : ServerFlags(flags) {
  UseSingleServer();  // A report must not mix the times of several servers.
  const Flags group = flags.WithGroup("Local execution");
  group.AddString("--profile", profile_path_, "FILE", "A machine profile from \"sparsewire tune\"")
      .ExcludeFlag(address_flag());
  group.AddSwitch("--emulated", emulated_, "Mark the times as measured under an emulator")
      .ExcludeFlag(address_flag());
}

absl::StatusOr<std::unique_ptr<Engine>> EngineFlags::CreateEngine() {
  if (address_flag().is_given()) {
    ASSIGN_OR_RETURN(Client client, GetClient());
    return Engine::CreateRemote(std::move(client));
  }
  LocalEngineOptions options{.sample_speedup = true, .count_events = true, .emulated = emulated_};
  if (!profile_path_.empty()) {
    ASSIGN_OR_RETURN(options.profile, ReadProfile(profile_path_));
  }
  return Engine::CreateLocal(std::move(options));
}

}  // namespace sparsewire::cli
