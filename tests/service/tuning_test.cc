// Tests tuning at startup and through the Tune RPC.
#include <csignal>
#include <cstdlib>
#include <filesystem>

#include "tests/service/fixture.h"
#include "tests/service/raw_call.h"
#include "tests/support/temporary_directory.h"

namespace sparsewire {
namespace {

// For tests that tune to completion. tests/deploy does that under the emulator.
class CompleteTuningTest : public ::testing::Test {
 protected:
  void SetUp() override {
    if (std::getenv("SPARSEWIRE_SERVER_COMMAND") != nullptr) GTEST_SKIP() << "too slow to emulate";
  }

  const testing::TemporaryDirectory directory_;
  const CsrMatrix a_ = MakeRandomMatrix(100, 100, 10);
};

// Returns the profile of the first call that the server accepts.
std::string WaitForFirstProfile(const Service& service) {
  absl::StatusOr<ServerInfo> info;
  WaitUntil([&] {
    info = service.client.Info();
    return !HasReason(info, absl::StatusCode::kUnavailable, error_reason::kStarting);
  });
  return GetValueOrThrow(std::move(info)).profile;
}

TEST_F(CompleteTuningTest, TunesAtTheFirstStartAndAfterDamageOrAChangeOfThreads) {
  const std::vector<std::string> flags = {"--state-dir", directory_ / "state", "--threads", "1"};
  const Service first(flags);
  EXPECT_TRUE(Contains(first.server.output(), "serving=false"));
  const std::string profile = WaitForFirstProfile(first);
  EXPECT_TRUE(profile.starts_with("tuned on ")) << profile;
  EXPECT_TRUE(Contains(first.server.output(), "tuning percent=0"));
  EXPECT_FALSE(Contains(first.server.output(), "profile_not"));
  const std::vector<std::filesystem::path> files(
      std::filesystem::directory_iterator(directory_ / "state"), {});
  ASSERT_EQ(files.size(), 1);

  const Service second(flags);
  EXPECT_EQ(GetValueOrThrow(second.client.SpGEMM(a_, a_)).report.profile, profile);
  EXPECT_FALSE(Contains(second.server.output(), "tuning"));
  EXPECT_TRUE(ServerProcess({"--state-dir", directory_ / "state", "--threads", "2"})
                  .WaitForOutput("tuning"));
  EXPECT_EQ(GetValueOrThrow(
                Service({"--state-dir", directory_ / "other", "--profile", files[0]}).client.Info())
                .profile,
            profile);

  std::filesystem::resize_file(files[0], 100);
  ServerProcess third(flags);
  EXPECT_TRUE(Contains(third.output(), "warning profile_not_loaded"));
  EXPECT_TRUE(third.WaitForOutput("tuning percent=0"));
  third.SendSignal(SIGTERM);
  EXPECT_EQ(third.Wait(), 0);
  EXPECT_FALSE(Contains(third.output(), "tuned"));
}

TEST_F(CompleteTuningTest, ServesIfTheStateDirectoryIsUnwritable) {
  const Service service({"--state-dir", directory_.Write("regular_file", ""), "--threads", "1"});
  EXPECT_TRUE(WaitForFirstProfile(service).starts_with("tuned on "));
  EXPECT_TRUE(Contains(service.server.output(), "warning profile_not_saved error=\"cannot write"));
}

TEST_F(CompleteTuningTest, TuneStaysWithinItsReservationAndAffectsOnlyLaterCalls) {
  const Service service({"--stall-timeout", "600"});
  const std::string built_in_profile = GetValueOrThrow(service.client.Info()).profile;
  const StoredMatrix stored = GetValueOrThrow(service.client.Store(a_));
  const DenseMatrix x = MakeRandomVectors(100, 1);
  EXPECT_EQ(GetValueOrThrow(service.client.SpMM(stored, x.view())).report.profile,
            built_in_profile);

  const int64_t stored_bytes = GetValueOrThrow(service.client.Info()).stored_bytes;
  ASSERT_TRUE(WaitUntil([&] { return service.reserved_bytes() == stored_bytes; }));
  RawCall active_call(service.server.address());
  active_call.Write(ParseRequest("a { rows: 1 cols: 1 nnz: 1 row_offsets: [0, 1] }"));
  ASSERT_TRUE(WaitUntil([&] { return service.reserved_bytes() > stored_bytes; }));

  const int64_t idle_bytes = service.server.ReadStatusBytes("VmRSS");
  int64_t reserved_bytes = 0;
  const TunedProfile profile =
      GetValueOrThrow(service.client.Tune({.on_progress = [&](double progress_fraction) {
        if (progress_fraction > 0) {
          reserved_bytes = std::max(reserved_bytes, service.reserved_bytes());
        }
        return absl::OkStatus();
      }}));
  if (CanMeasureResidentSize()) {
    EXPECT_LE(service.server.ReadStatusBytes("VmHWM"), idle_bytes + reserved_bytes);
  }
  EXPECT_FALSE(profile.saved);
  EXPECT_TRUE(Contains(profile.json, profile.name));
  EXPECT_EQ(GetValueOrThrow(service.client.Info()).profile, profile.name);
  EXPECT_EQ(GetValueOrThrow(service.client.SpGEMM(a_, a_)).report.profile, profile.name);
  EXPECT_EQ(GetValueOrThrow(service.client.SpMM(stored, x.view())).report.profile, profile.name);

  active_call.Write(ParseRequest("chunk { columns: 0 f64: 2 }"));
  active_call.WritesDone();
  v1::Reply last_reply;
  EXPECT_EQ(active_call.Finish(&last_reply), absl::OkStatus());
  EXPECT_EQ(last_reply.report().profile(), built_in_profile);
  EXPECT_TRUE(Contains(last_reply.report().server(), ":"));
}

TEST(TuningTest, RunsOneAtATimeAndKeepsTheProfileIfCancelled) {
  const Service service;
  const std::string profile = GetValueOrThrow(service.client.Info()).profile;
  const auto call_again_and_cancel = [&](double /*progress_fraction*/) {
    if (service.reserved_bytes() == 0) return absl::OkStatus();
    EXPECT_TRUE(HasReason(service.client.Tune(), absl::StatusCode::kFailedPrecondition,
                          error_reason::kTuningInProgress));
    return absl::CancelledError("by the test");
  };
  EXPECT_TRUE(
      absl::IsCancelled(service.client.Tune({.on_progress = call_again_and_cancel}).status()));
  EXPECT_TRUE(service.server.WaitForOutput("method=Tune status=CANCELLED"));
  EXPECT_EQ(service.reserved_bytes(), 0);
  EXPECT_EQ(GetValueOrThrow(service.client.Info()).profile, profile);
}

TEST(TuningTest, IsRejectedIfItExceedsTheMemoryLimit) {
  const testing::TemporaryDirectory directory;
  const Service service({"--memory-limit", "16MiB", "--state-dir", directory.path()});
  EXPECT_FALSE(WaitForFirstProfile(service).starts_with("tuned on "));
  EXPECT_TRUE(Contains(service.server.output(), "warning tuning_failed"));
  EXPECT_TRUE(HasReason(service.client.Tune(), absl::StatusCode::kResourceExhausted,
                        error_reason::kMemoryLimitExceeded));
}

}  // namespace
}  // namespace sparsewire
