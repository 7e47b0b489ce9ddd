// Tests the encoding of matrices, options and reports as messages.
#include <google/protobuf/descriptor.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "proto/codec/matrix_assembler.h"
#include "proto/codec/messages.h"
#include "proto/codec/operands.h"
#include "tests/support/matrices.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::wire {
namespace {

bool AppendSerialized(MatrixAssembler& assembler, const std::string& bytes) {
  const auto size = static_cast<int>(bytes.size());
  google::protobuf::io::ArrayInputStream stream(bytes.data(), size, /*block_size=*/7);
  return assembler.AppendSerialized(stream, size, v1::Reply::kMatrixFieldNumber);
}

// Sends `matrix` in chunks, which alternate between Append() and AppendSerialized().
CsrMatrix RoundTrip(const CsrMatrix& matrix, int64_t chunk_bytes, int64_t declared_nnz) {
  Shape declared = matrix.shape();
  declared.nnz = declared_nnz;
  MatrixAssembler assembler(declared, /*values_only=*/false, "A");
  bool use_fast_path = false;
  for (ArraySpans rest = ArraySpans::FromMatrix(matrix); rest.bytes() > 0;
       use_fast_path = !use_fast_path) {
    EXPECT_FALSE(assembler.is_complete());
    std::string encoded;
    const ArraySpans chunk = rest.TakeFront(chunk_bytes);
    SerializeArrays(chunk, v1::Reply::kMatrixFieldNumber, [&](size_t size) {
      encoded.resize(size);
      return reinterpret_cast<uint8_t*>(encoded.data());
    });
    v1::Reply sent;
    AppendArrays(chunk, *sent.mutable_matrix());
    EXPECT_EQ(encoded, sent.SerializeAsString());
    EXPECT_LE(chunk.bytes(), chunk_bytes);
    EXPECT_TRUE(use_fast_path ? AppendSerialized(assembler, encoded)
                              : assembler.Append(sent.matrix()).ok());
    assembler.ValidateReceived();
  }
  EXPECT_EQ(assembler.is_complete(), declared_nnz == matrix.nnz());
  return GetValueOrThrow(std::move(assembler).TakeMatrix());
}

TEST(CodecTest, RoundTripsEveryTypeAtEveryChunkSize) {
  using enum ValueType;
  for (const ValueType type : {kF32, kF64, kI8, kI32, kPattern, kI64, kC64, kC128}) {
    const CsrMatrix matrix = MakeRandomMatrix(13, 40, 7, type);
    for (int64_t chunk_bytes = type == kC128 ? 16 : 8; chunk_bytes < 1400; chunk_bytes += 13) {
      EXPECT_TRUE(IsBitwiseEqual(RoundTrip(matrix, chunk_bytes, matrix.nnz()), matrix));
    }
  }
}

TEST(CodecTest, DoesNotAllocateALooseUpperBound) {
  const CsrMatrix matrix = MakeRandomMatrix(13, 40, 7);
  EXPECT_TRUE(IsBitwiseEqual(RoundTrip(matrix, 64, int64_t{1} << 46), matrix));
}

TEST(CodecTest, FastPathDeclinesOtherMessages) {
  MatrixAssembler assembler({1, 1, 1, ValueType::kF32}, /*values_only=*/false, "A");
  v1::Reply whole;
  const CsrMatrix one = MakeOnes(1, 1, ValueType::kF32);
  AppendArrays(ArraySpans::FromMatrix(one), *whole.mutable_matrix());
  std::vector<v1::Reply> others(4, whole);
  others[0].set_progress(1);
  others[1].mutable_matrix()->set_handle("x");
  others[2].mutable_matrix()->add_f32(2);
  others[3].mutable_matrix()->add_f64(2);
  for (const v1::Reply& other : others) {
    EXPECT_FALSE(AppendSerialized(assembler, other.SerializeAsString()));
  }
  const std::string bytes = whole.SerializeAsString();
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_FALSE(AppendSerialized(assembler, bytes.substr(0, size)));
  }
  ASSERT_TRUE(AppendSerialized(assembler, bytes));
  EXPECT_TRUE(
      IsBitwiseEqual(GetValueOrThrow(CsrMatrix::Adopt(std::move(assembler).TakeArrays())), one));
}

template <typename Enum>
void ExpectSameNames(const google::protobuf::EnumDescriptor* wire, int first = 0) {
  ASSERT_EQ(wire->value_count(), first + Names<Enum>::kNames.size());
  for (int number = first; number < wire->value_count(); ++number) {
    const std::string name = absl::StrReplaceAll(Names<Enum>::kNames[number - first], {{"-", "_"}});
    EXPECT_TRUE(
        wire->FindValueByNumber(number)->name().ends_with("_" + absl::AsciiStrToUpper(name)))
        << name;
  }
}

TEST(CodecTest, EnumNumbersMatchCore) {
  ExpectSameNames<ValueType>(v1::ValueType_descriptor(), 1);
  ExpectSameNames<Backend>(v1::Backend_descriptor());
  ExpectSameNames<Semiring>(v1::Semiring_descriptor());
  ExpectSameNames<Baseline>(v1::Baseline_descriptor());
  ExpectSameNames<Triangle>(v1::Triangle_descriptor());
  ExpectSameNames<Similarity>(v1::Similarity_descriptor());
  ExpectSameNames<Reorder>(v1::Reorder_descriptor());
  ExpectSameNames<Stationary>(v1::Stationary_descriptor());
  ExpectSameNames<Split>(v1::Split_descriptor());
}

TEST(CodecTest, BoundsAResultByItsShapes) {
  constexpr int64_t kCap = 1 << 22;
  const Shape column{100, 1, 100};
  EXPECT_EQ(GetResultBytesBound({column, column}, {.transpose_b = true}, kCap),
            (Shape{100, 100, 10000}.bytes()));
  EXPECT_EQ(GetResultBytesBound({column, column}, {.transpose_a = true}, kCap),
            (Shape{1, 1, 1}.bytes()));
  const Shape huge{kMaxRows, kMaxCols, int64_t{1} << 48};
  EXPECT_EQ(GetResultBytesBound({huge, huge, huge, huge, huge}, {.transpose_a = true}, kCap), kCap);
}

}  // namespace
}  // namespace sparsewire::wire
