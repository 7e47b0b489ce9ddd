// Tests reading, validating and applying machine profiles.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "core/dispatch/cost_model.h"
#include "sparsewire/generate.h"
#include "sparsewire/profile_file.h"
#include "sparsewire/spgemm.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"
#include "tests/support/temporary_directory.h"

namespace sparsewire::testing {
namespace {

class ProfileTest : public ::testing::Test {
 protected:
  const TemporaryDirectory directory_;
};

TEST_F(ProfileTest, RoundTripsThroughFile) {
  const std::string text = FormatProfile(GetProfile({}));
  const auto profile = GetValueOrThrow(ReadProfile(directory_.Write("board.json", text)));
  EXPECT_EQ(FormatProfile(*profile), text);
  EXPECT_TRUE(std::ranges::equal(profile->kernels, GetProfile({}).kernels, {},
                                 &KernelCostModel::nanoseconds, &KernelCostModel::nanoseconds));
}

TEST_F(ProfileTest, RecordsPrefetchHints) {
  MachineProfile original = GetProfile({});
  original.spmm_prefetch_hints = true;
  const std::string text = FormatProfile(original);
  const auto profile = GetValueOrThrow(ReadProfile(directory_.Write("board.json", text)));
  EXPECT_FALSE(profile->spgemm_prefetch_hints);
  EXPECT_TRUE(profile->spmm_prefetch_hints);
  const std::string invalid = absl::StrReplaceAll(text, {{"true", "1"}});
  EXPECT_TRUE(HasStatus(ReadProfile(directory_.Write("board.json", invalid)),
                        absl::StatusCode::kInvalidArgument, "spmm_prefetch_hints is 1"));
}

TEST_F(ProfileTest, KernelWithHighCoefficientsIsNotSelected) {
  const CsrMatrix a = GetValueOrThrow(Generate(Stencil{.side = 60}));
  const std::string default_policy = GetValueOrThrow(SpGEMM(a, a)).report.policy;
  MachineProfile changed = GetProfile({});
  changed.name = "this board";
  for (KernelCostModel& row : changed.kernels) {
    if (row.policy == default_policy) std::ranges::fill(row.nanoseconds, 1e6);
  }
  const auto profile =
      GetValueOrThrow(ReadProfile(directory_.Write("board.json", FormatProfile(changed))));
  const Report report = GetValueOrThrow(SpGEMM(a, a, {}, {.profile = profile.get()})).report;
  EXPECT_NE(report.policy, default_policy);
  EXPECT_NE(report.reason.find("this board"), std::string::npos) << report.reason;
}

// Users keep their profile files, so every later release must read this text.
TEST_F(ProfileTest, LoadsVersion1) {
  const auto profile = GetValueOrThrow(ReadProfile(directory_.Write("board.json", R"({
    "sparsewire_profile": 1, "name": "kept", "tile_bytes": 4096,
    "pack_nanoseconds": 2.5, "transpose_nanoseconds": 40,
    "kernels": [
      {"backend": "scalar", "policy": "expand", "type": "f64", "nanoseconds": [9,9,9,9,9,9,9,9]},
      {"backend": "scalar", "policy": "tiled", "type": "f64", "nanoseconds": [1,0,0,0,0,0,0,0]}]
  })")));
  EXPECT_EQ(profile->tile_bytes, 4096);
  EXPECT_EQ(profile->pack_nanoseconds, 2.5);
  EXPECT_EQ(profile->record_nanoseconds, 5);
  EXPECT_EQ(profile->transpose_nanoseconds, 40);
  EXPECT_EQ(profile->cache_sizes.l2_bytes, 8 * 4096);
  for (const char* term : {R"("enumerated_products": 9.0)", R"("hashed_products": 6.75)"}) {
    EXPECT_NE(FormatProfile(*profile).find(term), std::string::npos) << term;
  }
  const CsrMatrix a = GetValueOrThrow(Generate(Stencil{.side = 60}));
  EXPECT_EQ(GetValueOrThrow(SpGEMM(a, a, {}, {.profile = profile.get()})).report.policy, "tiled");
  if (!IsBackendSupported(Backend::kAvx2)) return;
  for (const Backend backend : {Backend::kAuto, Backend::kAvx2}) {
    const Report report =
        GetValueOrThrow(SpGEMM(a, a, {.backend = backend}, {.profile = profile.get()})).report;
    EXPECT_EQ(report.backend, backend == Backend::kAuto ? Backend::kScalar : backend);
    EXPECT_EQ(report.policy, "tiled");
  }
}

TEST_F(ProfileTest, ErrorNamesFileAndField) {
  const auto read_with_replacement = [&](const std::string& from, const std::string& to) {
    const std::string text = absl::StrReplaceAll(FormatProfile(GetProfile({})), {{from, to}});
    return ReadProfile(directory_.Write("board.json", text)).status();
  };
  EXPECT_TRUE(
      HasStatus(read_with_replacement("\"sparsewire_profile\": ", "\"sparsewire_profile\": 9"),
                absl::StatusCode::kInvalidArgument, "board.json", "version"));
  EXPECT_TRUE(HasStatus(read_with_replacement("\"tile_bytes\": ", "\"tile_bytes\": -"),
                        absl::StatusCode::kInvalidArgument, "tile_bytes"));
  EXPECT_TRUE(HasStatus(read_with_replacement("\"kernels\"", "\"unknown\""),
                        absl::StatusCode::kInvalidArgument, "kernels"));
  EXPECT_TRUE(HasStatus(read_with_replacement("\"scalar\"", "\"gpu\""),
                        absl::StatusCode::kInvalidArgument, "backend", "gpu"));
  EXPECT_TRUE(
      HasStatus(read_with_replacement("}", ""), absl::StatusCode::kInvalidArgument, "board.json"));
  EXPECT_TRUE(HasStatus(ReadProfile(directory_ / "absent.json"), absl::StatusCode::kNotFound,
                        "absent.json"));
}

// An excerpt of what `sparsewire tune` writes on a RISC-V board in format version 1.
constexpr const char* kBoardProfile = R"({
  "sparsewire_profile": 1,
  "name": "tuned on rv64gcv_zba_zbb_zbs",
  "tile_bytes": 16384,
  "pack_nanoseconds": 7.5,
  "transpose_nanoseconds": 166.0,
  "kernels": [
    {"backend": "scalar", "policy": "adaptive", "type": "f64", "nanoseconds": [5,5,50,147,12,0.0,51,65]},
    {"backend": "rvv", "policy": "contiguous", "type": "f32", "nanoseconds": [5,1,57,152,11,0,50,6e1]},
    {"backend": "rvv", "policy": "spmm/blocked/3x3", "type": "f32", "nanoseconds": [131,28,0,0,0,0,0,0]},
    {"backend": "rvv", "policy": "spmm/traffic/panels", "type": "f32", "nanoseconds": [14,5,44,0,0,0,0,0]}]
})";

TEST_F(ProfileTest, LoadsProfileOfAnotherProcessorWithBomAndCrlf) {
  const std::string text = "\xEF\xBB\xBF" + absl::StrReplaceAll(kBoardProfile, {{"\n", "\r\n"}});
  const auto profile = GetValueOrThrow(ReadProfile(directory_.Write("board.json", text)));
  EXPECT_EQ(profile->kernels.size(), 4);
  EXPECT_EQ(EstimateSpMMRowNanoseconds(*profile, Backend::kRvv, "spmm/blocked/3x3", {1, 2}), 187);
}

TEST_F(ProfileTest, ReportDoesNotCreditProfileForMissingRows) {
  const auto profile = GetValueOrThrow(ReadProfile(directory_.Write("board.json", kBoardProfile)));
  const CsrMatrix a = GetValueOrThrow(Generate(Stencil{.side = 60}, {.type = ValueType::kF32}));
  const Product c =
      GetValueOrThrow(SpGEMM(a, a, {.backend = Backend::kScalar}, {.profile = profile.get()}));
  EXPECT_TRUE(Contains(c.report.reason, "has no coefficients"));
}

constexpr const char* kVersion2Profile = R"({
  "sparsewire_profile": 2, "name": "kept", "tile_bytes": 16384, "l1_bytes": 32768, "l2_bytes": 131072,
  "pack_nanoseconds": 7.5, "record_nanoseconds": 20, "transpose_nanoseconds": 166,
  "kernels": [
    {"operation": "spgemm", "backend": "scalar", "policy": "ranked", "type": "f64",
     "nanoseconds": {"rows": 90, "products": 11}},
    {"operation": "spmm", "backend": "rvv", "policy": "traffic/panels", "type": "f32",
     "nanoseconds": {"l1_misses": 5}}]
})";

TEST_F(ProfileTest, LoadsVersion2WithTermsInAnyOrderOrMissing) {
  const auto profile = GetValueOrThrow(ReadProfile(directory_.Write("a.json", kVersion2Profile)));
  EXPECT_EQ(profile->cache_sizes.l1_bytes, 32768);
  EXPECT_EQ(profile->cache_sizes.l2_bytes, 131072);
  EXPECT_EQ(profile->record_nanoseconds, 20);
  EXPECT_EQ(profile->kernels[0].nanoseconds, (kernels::CostFeatures{11, 0, 90}));
  EXPECT_EQ(EstimateSpMMRowNanoseconds(*profile, Backend::kRvv, "spmm/traffic/panels", {1, 2}), 10);
}

TEST_F(ProfileTest, ValidatesFieldsOfVersion2) {
  const std::vector<std::array<std::string, 3>> cases = {
      {R"(profile": 2)", R"(profile": 3)", "reads versions 1 to 2"},
      {"32768", "0", "l1_bytes is 0"},
      {R"("l2_bytes": 131072,)", "", R"(lacks the key "l2_bytes")"},
      {": 20,", ": -20,", "record_nanoseconds is -20"},
      {R"("operation": "spgemm",)", "", R"(kernels[0] lacks the key "operation")"},
      {R"("spmm")", R"("spmv")", R"(kernels[1].operation is "spmv")"},
      {R"("spmm")", R"("spgemm")", R"(kernels[1].policy is "traffic/panels")"},
      {R"("rows")", R"("l1_misses")", R"(kernels[0].nanoseconds has the unknown key "l1_misses")"},
      {": 90", ": -90", "kernels[0].nanoseconds.rows is -90"},
      {R"({"l1_misses": 5})", "[5]", "kernels[1].nanoseconds is [5]"},
  };
  for (const auto& [original, replacement, expected_message] : cases) {
    const std::string text = absl::StrReplaceAll(kVersion2Profile, {{original, replacement}});
    EXPECT_TRUE(HasStatus(ReadProfile(directory_.Write("board.json", text)),
                          absl::StatusCode::kInvalidArgument, "board.json", expected_message));
  }
}

TEST_F(ProfileTest, ValidatesEveryField) {
  struct Case {
    std::string original;
    std::string replacement;
    std::string expected_message;
  };
  const std::vector<Case> cases = {
      {R"("sparsewire_profile": 1,)", "", R"(lacks the key "sparsewire_profile")"},
      {R"("sparsewire_profile": 1)", R"("sparsewire_profile": "1")", "sparsewire_profile is"},
      {R"("name")", R"("nmae")", R"(unknown key "nmae")"},
      {R"("name")", R"("tile_bytes": 8, "name")", R"("tile_bytes" appears twice)"},
      {"tuned on", R"(\u001b[2J)", "name is"},
      {"tuned on", "\xFF", R"(after the key "name")"},
      {"16384", "0", "tile_bytes is 0"},
      {"16384", "16384.5", "tile_bytes is 16384.5"},
      {"16384", R"("16384")", "tile_bytes is"},
      {"7.5", "-1", "pack_nanoseconds is -1"},
      {"7.5", "NaN", R"(after the key "pack_nanoseconds")"},
      {"7.5", "1e999", R"(after the key "pack_nanoseconds")"},
      {"7.5", std::string(100, '[') + std::string(100, ']'), "nested deeper"},
      {"166.0", "null", "transpose_nanoseconds is null"},
      {R"("kernels": [)", R"("kernels": [7,)", "kernels[0] is 7"},
      {R"("scalar")", R"("auto")", "kernels[0].backend"},
      {R"("scalar")", R"("rvv")", "kernels must have at least one row"},
      {"adaptive", "masked", "kernels must have at least one row"},
      {"adaptive", "adaptve", R"(kernels[0].policy is "adaptve")"},
      {"3x3", "5x5", "kernels[2].policy"},
      {"blocked/3x3", "csr/1x1", "kernels[2].policy"},
      {"blocked/3x3", "traffic/panels", "kernels[3] duplicates kernels[2]"},
      {R"("f64")", R"("i8")", "kernels[0].type"},
      {R"("f64")", R"("f64", "type": "f32")", R"("type" appears twice)"},
      {R"("f64")", R"("f64", "vlen": 256)", R"(kernels[0] has the unknown key "vlen")"},
      {R"("type": "f64",)", "", R"(kernels[0] lacks the key "type")"},
      {R"(3x3", "type": "f32")", R"(3x3", "type": "f64")", "kernels[2].type"},
      {",6e1]", "]", "kernels[1].nanoseconds is"},
      {",6e1]", ",6,7]", "kernels[1].nanoseconds is"},
      {",6e1]", ",true]", "kernels[1].nanoseconds[7] is true"},
      {"]\n}", "]} {}", "invalid JSON"},
      {"]\n}", std::string("]}\0{", 4), "NUL"},
      {kBoardProfile, "[]", "must be an object"},
      {kBoardProfile, "", "invalid JSON"},
      {kBoardProfile, FormatProfile({.tile_bytes = 8, .cache_sizes = {8, 8}}),
       "kernels must have at least one row"},
  };
  for (const auto& [original, replacement, expected_message] : cases) {
    const std::string text = absl::StrReplaceAll(kBoardProfile, {{original, replacement}});
    EXPECT_TRUE(HasStatus(ReadProfile(directory_.Write("board.json", text)),
                          absl::StatusCode::kInvalidArgument, "board.json", expected_message));
  }
  EXPECT_TRUE(Contains(ReadProfile(directory_.path()).status().message(), "cannot read"));
}

}  // namespace
}  // namespace sparsewire::testing
