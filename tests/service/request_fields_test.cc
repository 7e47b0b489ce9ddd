// Tests that each field of a request's first message is obeyed or rejected by name.
#include <google/protobuf/unknown_field_set.h>

#include "absl/strings/str_cat.h"
#include "tests/service/fixture.h"
#include "tests/service/raw_call.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

constexpr char kMatrixA[] = "a { rows: 1 cols: 1 row_offsets: [0, 1] columns: 0 f64: 1 } ";

absl::Status SendRequest(RawCall::Method method, const v1::SpGEMMRequest& request) {
  RawCall call(GetSharedService().server.address(), method);
  call.Write(request);
  call.WritesDone();
  return call.Finish();
}

TEST(RequestFieldsTest, RejectsFieldsThatTheMethodWouldIgnore) {
  using enum RawCall::Method;
  const std::vector<std::tuple<RawCall::Method, const char*, const char*>> cases = {
      {kSpGEMMStream, "chunk {}", "chunk"},
      {kSpGEMMStream, "max_result_bytes: -1", "max_result_bytes"},
      {kSpGEMMStream, "plan: 'x' options {}", "`options`"},
      {kSpGEMMStream, "b { same_as: 'a' rows: 2 }", "B: `rows`"},
      {kSpGEMMStream, "b { same_as: 'a' type: VALUE_TYPE_F32 }", "B: `type`"},
      {kEstimate, "store: true", "`store`"},
      {kEstimate, "plan: 'x'", "`plan`"},
      {kAnalyze, "store: true", "`store`"},
      {kAnalyze, "plan: 'x'", "`plan`"}};
  for (const auto& [method, fields, name] : cases) {
    EXPECT_TRUE(HasStatus(SendRequest(method, ParseRequest(absl::StrCat(kMatrixA, fields))),
                          kInvalidArgument, name));
  }
  const auto consistent = ParseRequest(absl::StrCat(kMatrixA, "b { same_as: 'a' rows: 1 nnz: 1 }"));
  EXPECT_EQ(SendRequest(kSpGEMMStream, consistent), absl::OkStatus());
}

TEST(RequestFieldsTest, RejectsAnOptionFromANewerVersion) {
  v1::SpGEMMRequest request = ParseRequest(kMatrixA);
  v1::SpGEMMOptions::GetReflection()
      ->MutableUnknownFields(request.mutable_options())
      ->AddVarint(999, 1);
  EXPECT_TRUE(HasStatus(SendRequest(RawCall::Method::kSpGEMMStream, request), kInvalidArgument,
                        "`options`", "999"));

  v1::TimeSpMMRequest timing_request;
  v1::SpMMLayoutOptions::GetReflection()
      ->MutableUnknownFields(timing_request.mutable_layout())
      ->AddVarint(999, 1);
  EXPECT_TRUE(HasStatus(CallTimeSpMM(GetSharedService().server.address(), timing_request),
                        kInvalidArgument, "`layout`", "999"));
}

TEST(RequestFieldsTest, AnOversizedUnaryRequestNamesTheStreamingMethod) {
  v1::SpGEMMRequest request = ParseRequest(kMatrixA);
  // The second size also exceeds gRPC's default limit of 4 MiB.
  for (const int column_count : {300'000, 1'500'000}) {
    request.mutable_a()->mutable_columns()->Resize(column_count, 0);
    v1::Reply reply;
    EXPECT_TRUE(HasStatus(CallUnarySpGEMM(GetSharedService().server.address(), request, reply),
                          kResourceExhausted, "call SpGEMMStream"));
  }
}

}  // namespace
}  // namespace sparsewire
