// Tests valid and malformed requests from a client that is generated from the .proto file.
#include <google/protobuf/util/json_util.h>

#include "tests/service/fixture.h"
#include "tests/service/raw_call.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

const std::string& GetAddress() { return GetSharedService().server.address(); }

absl::Status SendStream(const std::vector<std::string>& messages) {
  RawCall call(GetAddress());
  for (const std::string& text : messages) call.Write(ParseRequest(text));
  call.WritesDone();
  return call.Finish();
}

TEST(WireTest, AcceptsJsonWithUnsortedAndRepeatedColumns) {
  v1::SpGEMMRequest request;
  ASSERT_TRUE(google::protobuf::util::JsonStringToMessage(R"({
      "a": {"rows": 1, "cols": 2, "row_offsets": [0, 3], "columns": [1, 0, 1], "f32": [1, 2, 4]},
      "b": {"rows": 2, "cols": 2, "row_offsets": [0, 1, 3], "columns": [0, 1, 1], "f32": [10, 3, 5]}
    })",
                                                          &request)
                  .ok());
  v1::Reply reply;
  ASSERT_EQ(CallUnarySpGEMM(GetAddress(), request, reply), absl::OkStatus());
  EXPECT_EQ(reply.matrix().ShortDebugString(),
            "rows: 1 cols: 2 nnz: 2 type: VALUE_TYPE_F32 row_offsets: 0 row_offsets: 2 columns: 0 "
            "columns: 1 f32: 20 f32: 40");
}

TEST(WireTest, ReportsOnlyTheBackendsOfRelease01WithoutTheCompressionHeader) {
  v1::Reply reply;
  const auto request = ParseRequest("a { rows: 1 cols: 1 row_offsets: [0, 1] columns: 0 f64: 2 }");
  ASSERT_EQ(CallUnarySpGEMM(GetAddress(), request, reply), absl::OkStatus());
  EXPECT_LE(reply.report().backend(), v1::BACKEND_RVV);
  EXPECT_EQ(reply.report().kernels().at(0).backend(), reply.report().backend());

  const CsrMatrix a = MakeIdentity(1);
  EXPECT_EQ(GetValueOrThrow(GetSharedService().client.SpGEMM(a, a)).report.backend,
            GetValueOrThrow(GetSharedService().client.Info()).machine.kernels.back().backend);
}

TEST(WireTest, ReflectionListsTheServiceAndAnUnknownMethodIsUnimplemented) {
  const std::string list_services = "\x3a\x01*";  // Field 7 of a ServerReflectionRequest.
  std::string reply;
  EXPECT_EQ(CallMethodByPath(GetAddress(),
                             "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
                             list_services, reply),
            absl::OkStatus());
  EXPECT_TRUE(Contains(reply, "sparsewire.v1.Sparsewire"));
  EXPECT_EQ(CallMethodByPath(GetAddress(), "/sparsewire.v1.Sparsewire/Unknown", "", reply).code(),
            kUnimplemented);
}

TEST(WireTest, NamesTheErrorInAMalformedRequest) {
  const std::string one = "rows: 1 cols: 1 row_offsets: [0, 1] columns: 0 ";
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"", "no matrix A"},
      {"a {}", "A: row_offsets has 0 elements; expected 1"},
      {"a { rows: -1 }", "A has -1 rows"},
      {"a { rows: 1 cols: 3000000000 }", "A has 3000000000 columns"},
      {"a { nnz: 9223372036854775807 }", "entries"},
      {"a { type: 77 }", "no value type has the number 77"},
      {"a {" + one + "}", "A: values has 0 elements; expected 1"},
      {"a {" + one + "f64: [1, 2] }", "A: values has 2 elements"},
      {"a {" + one + "f64: 1 f32: 1 }", "both f32 and f64"},
      {"a {" + one + "f64: 1 type: VALUE_TYPE_I8 }", "type i8, but values in f64"},
      {"a {" + one + "f64: 1 handle: 'x' }", "both arrays and a handle"},
      {"a { same_as: 'b' } b {" + one + "f64: 1 }", "A: same_as"},
      {"a { rows: 1 cols: 1 dense: true f64: 1 }", "A is dense, but must be sparse"},
      {"a { values_only: true f64: 1 }", "no plan"},
      {"a {" + one + "f64: 1 } options { semiring: 99 }", "no semiring"},
      {"a {" + one + "f64: 1 } options { threads: -1 }", "threads"},
      {"a {" + one + "f64: 1 } b { rows: 1 cols: 1 row_offsets: [0, 1] columns: 5 f64: 1 }",
       "B: columns[0] is 5"},
      {"a { rows: 2 cols: 2 row_offsets: [0, 2, 1] columns: 0 f64: 1 }",
       "A: row_offsets[2] decreases"},
  };
  for (const auto& [text, error] : cases) {
    v1::Reply reply;
    EXPECT_TRUE(HasStatus(CallUnarySpGEMM(GetAddress(), ParseRequest(text), reply),
                          kInvalidArgument, error))
        << text;
  }
  EXPECT_EQ(GetSharedService().reserved_bytes(), 0);
}

TEST(WireTest, ChecksChunksAgainstTheDeclaredShape) {
  const std::string header = "a { rows: 1 cols: 1 nnz: 1 row_offsets: 0 }";
  EXPECT_EQ(SendStream({header, "chunk { f64: 2 }", "chunk { row_offsets: 1 columns: 0 }"}),
            absl::OkStatus());
  EXPECT_TRUE(HasStatus(SendStream({}), kInvalidArgument, "cannot parse the first"));
  EXPECT_TRUE(HasStatus(SendStream({header, "chunk { row_offsets: 1 columns: 0 }"}),
                        kInvalidArgument, "values has 0 elements"));
  EXPECT_TRUE(HasStatus(SendStream({header, "chunk { columns: [0, 0] }"}), kInvalidArgument,
                        "declared length is 1"));
  EXPECT_TRUE(HasStatus(SendStream({header, header}), kInvalidArgument, "no chunk"));
}

TEST(WireTest, RejectsEveryPartOfAStreamThatItWouldNotUse) {
  const std::string three = "{ rows: 1 cols: 1 row_offsets: [0, 1] columns: 0 f64: 3 }";
  for (const std::string& extra :
       {"b " + three, std::string("chunk { f64: 1 }"), std::string("options { alpha: 2 }")}) {
    EXPECT_TRUE(HasStatus(SendStream({"a " + three, extra}), kInvalidArgument, "another message"));
  }
  EXPECT_TRUE(
      HasStatus(SendStream({"a " + three + " chunk { f64: 1 }"}), kInvalidArgument, "chunk"));

  const std::string header = "a { rows: 1 cols: 1 nnz: 1 row_offsets: [0, 1] columns: 0 }";
  EXPECT_EQ(SendStream({header, "chunk { rows: 1 type: VALUE_TYPE_F64 f64: 3 }"}),
            absl::OkStatus());
  EXPECT_TRUE(HasStatus(SendStream({header, "chunk { f64: 3 } options { alpha: 2 }"}),
                        kInvalidArgument, "may have only `chunk`"));
  for (const char* chunk : {"chunk { rows: 2 f64: 3 }", "chunk { handle: 'x' f64: 3 }"}) {
    EXPECT_TRUE(HasStatus(SendStream({header, chunk}), kInvalidArgument, "a chunk of A"));
  }
}

TEST(WireTest, IgnoresAnUnusedTileWidthOnlyForTheReleasedCompareCommand) {
  EXPECT_EQ(SendStream({"a { rows: 1 cols: 1 row_offsets: [0, 1] columns: 0 f64: 3 } options { "
                        "backend: BACKEND_SCALAR policy: 'expand' tile_width: 16 "
                        "baseline: BASELINE_NONE }"}),
            absl::OkStatus());
  const SpGEMMOptions options{.backend = Backend::kScalar,
                              .policy = "expand",
                              .tile_width = 16,
                              .baseline = Baseline::kNone};
  const CsrMatrix one = MakeOnes(1, 1);
  EXPECT_TRUE(HasStatus(GetSharedService().client.SpGEMM(one, one, options), kInvalidArgument,
                        "tile_width"));
}

TEST(WireTest, AcceptsEmptyLastMessagesAndAStreamThatStaysOpen) {
  const std::string request = "a { rows: 1 cols: 1 row_offsets: [0, 1] columns: 0 f64: 3 }";
  EXPECT_EQ(SendStream({request + " owner: 'x'", "chunk {}", ""}), absl::OkStatus());
  RawCall call(GetAddress());
  call.Write(ParseRequest(request));
  EXPECT_EQ(call.Finish(), absl::OkStatus());
}

TEST(WireTest, RejectsAnOversizedMessageAndAnOversizedUnaryResult) {
  v1::SpGEMMRequest request = ParseRequest(
      "a { type: VALUE_TYPE_PATTERN rows: 1 cols: 1000 }"
      "options { transpose_a: true }");
  request.mutable_a()->add_row_offsets(0);
  request.mutable_a()->add_row_offsets(1000);
  for (int column = 0; column < 1000; ++column) request.mutable_a()->add_columns(column);
  v1::Reply reply;
  EXPECT_TRUE(HasStatus(CallUnarySpGEMM(GetAddress(), request, reply), kResourceExhausted,
                        "call SpGEMMStream"));

  request.mutable_a()->mutable_columns()->Resize(kMiB, 0);
  EXPECT_TRUE(Contains(CallUnarySpGEMM(GetAddress(), request, reply).message(), "1048576"));
}

}  // namespace
}  // namespace sparsewire
