// Runs Tune() within the server's limits, then logs, saves and activates its profile.
#include "server/tuning/tuning.h"

#include <algorithm>
#include <filesystem>
#include <functional>
#include <memory>
#include <mutex>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/time/clock.h"
#include "absl/time/time.h"
#include "core/base/status.h"
#include "core/dispatch/cost_model.h"
#include "core/runtime/limited_executor.h"
#include "core/runtime/memory.h"
#include "server/handlers/request_scope.h"
#include "server/telemetry/log.h"
#include "server/tuning/profile_store.h"
#include "sparsewire/error_reason.h"
#include "sparsewire/profile_file.h"
#include "sparsewire/tune.h"

namespace sparsewire::server {
namespace {

// Returns an upper bound on the memory of Tune(), which frees its operands as it proceeds.
// Cumulative reservations through Context::admit would therefore overestimate it.
int64_t GetTuningBytes(const Config& config) { return (int64_t{128} + 16 * config.threads) << 20; }

void ActivateProfile(ServerState& state, std::shared_ptr<const MachineProfile> profile) {
  state.active_profile = std::make_shared<ActiveProfile>(std::move(profile));
  state.store.EvictCaches();  // SpMM layouts were selected under the previous profile.
}

// Returns whether the profile was written to --state-dir.
bool SaveProfile(const Config& config, const std::string& json) {
  if (config.state_dir.empty()) return false;
  const std::string path = GetProfilePath(config, GetMachineInfo());
  const absl::Status status = WriteProfileFile(path, json);
  if (status.ok()) {
    LogLine("profile_saved").AddText("path", path).Write(Severity::kInfo);
  } else {
    LogLine("profile_not_saved")
        .AddText("error", status.message())
        .AddText("effect", "the profile is active, but lost at a restart; check --state-dir")
        .Write(Severity::kWarning);
  }
  return status.ok();
}

// The caller must have reserved GetTuningBytes().
absl::StatusOr<v1::TunedProfile> TuneAndActivate(
    ServerState& state, const std::function<absl::Status(double)>& on_progress) {
  constexpr int kLoggedPercentStep = 10;
  int next_logged_percent = 0;
  const auto log_progress = [&](double progress_fraction) {
    if (const int percent = static_cast<int>(100 * progress_fraction);
        percent >= next_logged_percent) {
      LogLine("tuning").AddInteger("percent", percent).Write(Severity::kInfo);
      next_logged_percent = (percent / kLoggedPercentStep + 1) * kLoggedPercentStep;
    }
    return on_progress(progress_fraction);
  };
  const TimePoint start_time = Clock::now();
  LimitedExecutor executor(state.config.threads);
  ASSIGN_OR_RETURN(const auto measured, CatchBadAlloc([&] {
                     return Tune({.executor = &executor, .on_progress = log_progress});
                   }));
  RETURN_IF_ERROR(on_progress(1));

  // The time distinguishes successive profiles of one machine in reports.
  const auto profile = std::make_shared<MachineProfile>(*measured);
  absl::StrAppend(&profile->name, " at ",
                  absl::FormatTime("%Y-%m-%dT%H:%M:%SZ", absl::Now(), absl::UTCTimeZone()));
  LogLine("tuned")
      .AddText("profile", profile->name)
      .AddDouble("seconds", Seconds(Clock::now() - start_time).count())
      .Write(Severity::kInfo);
  v1::TunedProfile result;
  result.set_name(profile->name);
  result.set_json(FormatProfile(*profile));
  result.set_saved(SaveProfile(state.config, result.json()));
  ActivateProfile(state, profile);
  return result;
}

}  // namespace

absl::Status LoadProfile(ServerState& state) {
  const Config& config = state.config;
  if (!config.profile.empty()) {
    ASSIGN_OR_RETURN(auto profile, ReadProfile(config.profile));
    ActivateProfile(state, std::move(profile));
    return absl::OkStatus();
  }
  if (config.state_dir.empty()) return absl::OkStatus();
  const std::string path = GetProfilePath(config, GetMachineInfo());
  std::error_code ignored_error;  // ReadProfile() reports it.
  // Opening a FIFO would block.
  const auto profile = std::filesystem::is_other(path, ignored_error)
                           ? InvalidArgument(path, " is not a regular file")
                           : ReadProfile(path);
  if (profile.ok()) {
    ActivateProfile(state, *profile);
  } else if (!absl::IsNotFound(profile.status())) {
    LogLine("profile_not_loaded")
        .AddText("error", profile.status().message())
        .AddText("effect", "the server measures a new profile")
        .Write(Severity::kWarning);
  }
  state.is_starting = !profile.ok();
  return absl::OkStatus();
}

absl::Status CheckStarted(const ServerState& state) {
  if (!state.is_starting) return absl::OkStatus();
  return WithErrorReason(
      error_reason::kStarting,
      absl::UnavailableError("the server is starting: it is measuring its machine profile"));
}

bool TuneAtStartup(ServerState& state, CancellationCheck check_cancelled) {
  if (!state.is_starting) return true;
  Reservation memory(state.budget);
  absl::Status status = memory.Grow(GetTuningBytes(state.config), check_cancelled);
  if (status.ok()) {
    status = TuneAndActivate(state, [&](double /*progress_fraction*/) {
               return check_cancelled();
             }).status();
  }
  if (absl::IsCancelled(status)) return false;
  if (!status.ok()) {
    LogLine("tuning_failed")
        .AddText("error", status.message())
        .AddText("effect", "the server uses the built-in profile")
        .Write(Severity::kWarning);
  }
  state.is_starting = false;
  LogLine("serving").AddText("profile", state.GetActiveProfileName()).Write(Severity::kInfo);
  return true;
}

absl::Status HandleTune(ServerState& state, const v1::TuneRequest& /*request*/, Call& call) {
  RequestScope scope(state, call);
  {
    const std::unique_lock lock(state.tuning_mutex, std::try_to_lock);
    if (!lock) {
      return WithErrorReason(
          error_reason::kTuningInProgress,
          absl::FailedPreconditionError("the server is already tuning for another call"));
    }
    RETURN_IF_ERROR(scope.Admit(GetTuningBytes(state.config)));
    ASSIGN_OR_RETURN(*scope.reply().last().mutable_profile(),
                     TuneAndActivate(state, scope.context().on_progress));
  }
  return scope.reply().Finish();
}

}  // namespace sparsewire::server
