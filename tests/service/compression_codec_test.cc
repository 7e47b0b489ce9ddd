// Tests the compressed array format and the policy that enables it.
#include <algorithm>
#include <random>
#include <string>
#include <vector>

#include "proto/codec/compression.h"
#include "proto/codec/compression_policy.h"
#include "proto/codec/matrix_assembler.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::wire {
namespace {

using enum ValueType;
using namespace std::string_literals;

// Random bit patterns include NaN payloads, denormals and negative zero.
ValueBuffer MakeRandomBits(ValueType type, int64_t count) {
  ValueBuffer values(type, count);
  std::mt19937 random(1);
  auto* bytes = static_cast<uint8_t*>(values.mutable_view().data);
  std::generate_n(bytes, values.view().bytes(), [&] { return static_cast<uint8_t>(random()); });
  return values;
}

absl::Status AppendRuns(MatrixAssembler& assembler, const std::string& runs) {
  v1::Matrix message;
  message.set_compressed(runs);
  return assembler.Append(message);
}

CsrMatrix RoundTrip(const CsrMatrix& matrix, int64_t chunk_bytes) {
  MatrixAssembler assembler(matrix.shape(), /*values_only=*/false, "A");
  assembler.SetThreads(GetDefaultExecutor(), 3);
  int64_t previous_row_offset = 0;
  for (ArraySpans rest = ArraySpans::FromMatrix(matrix); rest.bytes() > 0;) {
    const ArraySpans chunk = rest.TakeFront(chunk_bytes);
    EXPECT_EQ(AppendRuns(assembler, CompressArrays(chunk, previous_row_offset)), absl::OkStatus());
    if (!chunk.row_offsets.empty()) previous_row_offset = chunk.row_offsets.back();
  }
  EXPECT_TRUE(assembler.is_complete());
  return GetValueOrThrow(std::move(assembler).TakeMatrix());
}

TEST(CompressionCodecTest, RoundTripsEveryTypeAtEveryChunkSize) {
  for (const ValueType type : {kF32, kF64, kI8, kI32, kPattern, kC128}) {
    const CsrMatrix matrix = MakeRandomMatrix(13, kMaxCols, 7, type);
    for (int64_t chunk_bytes = type == kC128 ? 16 : 8; chunk_bytes < 1400; chunk_bytes += 29) {
      EXPECT_TRUE(IsBitwiseEqual(RoundTrip(matrix, chunk_bytes), matrix));
    }
  }
}

TEST(CompressionCodecTest, RoundTripsArbitraryBitsAcrossRuns) {
  for (const ValueType type : {kF32, kF64, kI8, kI32, kI64, kC64, kC128, kBool}) {
    const CsrMatrix pattern = MakeRandomMatrix(kMaxRunLength + 1, 1000, 2, kPattern);
    const CsrMatrix matrix =
        GetValueOrThrow(pattern.WithValues(MakeRandomBits(type, pattern.nnz())));
    EXPECT_TRUE(IsBitwiseEqual(RoundTrip(matrix, kMiB), matrix));
  }
}

TEST(CompressionCodecTest, RoundTripsAPlaneThatStartsToVaryAtAnyIndex) {
  const CsrMatrix ones = MakeOnes(1, 1100);
  for (const int64_t index : {0, 1, 511, 512, 513, 1024, 1099}) {
    std::vector<double> values(ones.nnz(), 0.1);
    values[index] = -0.7;
    const CsrMatrix matrix = GetValueOrThrow(ones.WithBorrowedValues(values));
    EXPECT_TRUE(IsBitwiseEqual(RoundTrip(matrix, kMiB), matrix)) << index;
  }
}

TEST(CompressionCodecTest, ReportsACorruptRunFromAnotherThread) {
  std::vector<int8_t> values(3 * kMaxRunLength);
  const std::string valid_runs = CompressArrays({.values = values});
  MatrixAssembler assembler({.nnz = 4 * kMaxRunLength, .type = kI8}, /*values_only=*/true, "X");
  assembler.SetThreads(GetDefaultExecutor(), 4);
  // The last run declares 16384 values, but its LZ4 block holds one.
  EXPECT_TRUE(HasStatus(AppendRuns(assembler, valid_runs + "\x82\x80\x04\x02\x10\x01"),
                        absl::StatusCode::kInvalidArgument, "corrupt"));
}

TEST(CompressionCodecTest, DecodesTheDocumentedFormat) {
  const std::string zero_plane = "\x01\x00"s;
  std::string runs = "\x08\x00"s + "\x02\x00\x04"s;  // Offsets 0, 2: words 0 and zigzag(2).
  for (int plane = 1; plane < 8; ++plane) runs += zero_plane;
  runs += "\x09\x05"s + "\x02\x00\x06"s + zero_plane + zero_plane + zero_plane;  // Columns 5, 8.
  runs += "\x0a\x01\x07";                                                        // Values 7, 7.
  const CsrMatrix expected = GetValueOrThrow(MakeCsr(9, {0, 2}, {5, 8}, {7, 7}).As(kI8));
  EXPECT_EQ(CompressArrays(ArraySpans::FromMatrix(expected)), runs);
  MatrixAssembler assembler(expected.shape(), /*values_only=*/false, "A");
  ASSERT_EQ(AppendRuns(assembler, runs), absl::OkStatus());
  EXPECT_TRUE(IsBitwiseEqual(GetValueOrThrow(std::move(assembler).TakeMatrix()), expected));
}

TEST(CompressionCodecTest, ShrinksStructuredArraysAndBarelyGrowsRandomOnes) {
  const CsrMatrix ones = MakeOnes(200, 200);
  EXPECT_LT(std::ssize(CompressArrays(ArraySpans::FromMatrix(ones))), ones.shape().bytes() / 100);
  EXPECT_TRUE(IsCompressible(ones.values()));
  const ValueBuffer random = MakeRandomBits(kF64, 40'000);
  EXPECT_LT(std::ssize(CompressArrays({.values = random.view()})), random.view().bytes() + 100);
  EXPECT_FALSE(IsCompressible(random.view()));
}

TEST(CompressionCodecTest, RejectsCorruptRuns) {
  const auto append = [](const std::string& runs, int64_t declared_nnz = 1000) {
    MatrixAssembler assembler({.nnz = declared_nnz, .type = kI8}, /*values_only=*/true, "X");
    return AppendRuns(assembler, runs);
  };
  constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
  std::vector<int8_t> values(1000);
  values[500] = 1;
  const std::string runs = CompressArrays({.values = values});
  ASSERT_EQ(append(runs), absl::OkStatus());
  for (size_t size = 1; size < runs.size(); ++size) {
    EXPECT_TRUE(HasStatus(append(runs.substr(0, size)), kInvalid, "compressed run"));
  }
  EXPECT_TRUE(HasStatus(append(runs, 999), kInvalid, "declared length is 999"));
  EXPECT_TRUE(HasStatus(append("\x02"), kInvalid, "length 0"));
  EXPECT_TRUE(HasStatus(append("\x07"), kInvalid, "array 3"));
  EXPECT_TRUE(HasStatus(append("\xfe\xff\xff\xff\x0f"), kInvalid, "length 1073741823"));
  EXPECT_TRUE(HasStatus(append("\x16\x02\x10\x01"), kInvalid, "corrupt"));  // 1 byte for 5.

  const std::string constant_run = CompressArrays({.values = std::vector<int8_t>(kMaxRunLength)});
  std::string bomb;
  for (int i = 0; i < 1000; ++i) bomb += constant_run;
  EXPECT_TRUE(HasStatus(append(bomb, 1000 * kMaxRunLength), kInvalid, "decode to more than"));
}

TEST(CompressionPolicyTest, AutoFollowsTheLink) {
  EXPECT_TRUE(CompressionPolicy(Compression::kOn, /*is_local_link=*/true).ShouldCompress(1));
  EXPECT_FALSE(CompressionPolicy(Compression::kOff, /*is_local_link=*/false).ShouldCompress(kMiB));
  const CompressionPolicy remote(Compression::kAuto, /*is_local_link=*/false);
  EXPECT_TRUE(remote.ShouldCompress(kMiB));
  EXPECT_FALSE(remote.ShouldCompress(1000));

  CompressionPolicy local(Compression::kAuto, /*is_local_link=*/true);
  for (int i = 0; i < 1000; ++i) local.RecordWrite(kMiB, i % 100 == 0 ? 0.02 : 0.001);
  EXPECT_FALSE(local.ShouldCompress(kMiB));
  for (int i = 0; i < 10; ++i) local.RecordWrite(kMiB, 0.009);  // The rate of a gigabit link.
  EXPECT_TRUE(local.ShouldCompress(kMiB));
}

}  // namespace
}  // namespace sparsewire::wire
