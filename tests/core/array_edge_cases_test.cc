// Tests the array operations on special values and invalid requests, and their use of threads,
// memory and cancellation.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <string>
#include <vector>

#include "core/matrix/convert.h"
#include "tests/core/array_support.h"
#include "tests/support/executors.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

class ArrayOperationTest : public ::testing::Test {
 protected:
  using enum ArrayOperation;
  using enum ValueType;
  using enum absl::StatusCode;

  static constexpr double kNotANumber = std::numeric_limits<double>::quiet_NaN();

  struct Call {
    ArrayOperation operation;
    Array x;
    std::optional<Array> y;
    ArrayOptions options;

    absl::StatusOr<Array> Apply(const Context& context = {}) const {
      return ApplyArrayOperation(operation, x, y, options, context);
    }
  };

  static Array MakeRow(const std::vector<double>& values, ValueType type = kF64) {
    return MakeDenseArray(MakeDense({values}, type));
  }
  static Scalar MakeInteger(int64_t value) { return value; }

  // Returns the type and the stored values of the result.
  static std::string FormatResult(const Call& call) {
    const CsrMatrix result = ToStoredEntries(GetValueOrThrow(call.Apply()));
    std::string text = Name(result.type());
    for (int64_t i = 0; i < result.nnz(); ++i) {
      const std::string value = FormatValue(result.values(), i);
      text += " " + (value == "-nan" ? "nan" : value);
    }
    return text;
  }

  // One call for each driver, with enough entries for several threads. Sums are inexact.
  static const std::vector<Call>& GetLargeCalls() {
    static const std::vector<Call> calls = [] {
      const auto make_matrix = [](uint64_t seed) {
        return ApplyOrThrow(kDivide, MakeRandomMatrix(3000, 3000, 90, kF64, seed), Scalar(7.0));
      };
      const Array x = make_matrix(1);
      const Array dense = MakeDenseArray(MakeRandomMatrix(3000, 90, 30));
      const Array fractions = ApplyOrThrow(kDivide, dense, Scalar(7.0));
      return std::vector<Call>{{kAdd, x, make_matrix(2)},
                               {kMultiply, x, MakeDenseArray(MakeRandomMatrix(3000, 1, 1))},
                               {kPrune, x, {}, {.threshold = 0.2, .top_k = 5}},
                               {kTriangle, x, {}, {.triangle = Triangle::kLower}},
                               {kSum, x, {}, {.axis = 1}},
                               {kSum, x, {}, {.axis = 0}},
                               {kSum, fractions, {}, {.axis = 0}},
                               {kDot, fractions, dense, {.transpose_y = true}}};
    }();
    return calls;
  }
};

TEST_F(ArrayOperationTest, ScalarsAreWeakUnlessTheyAreArrays) {
  EXPECT_EQ(FormatResult({kMultiply, MakeRow({2}, kF32), Scalar(0.1)}), "f32 0.2");
  EXPECT_EQ(FormatResult({kMultiply, MakeRow({2}, kF32), MakeRow({0.5})}), "f64 1");
  EXPECT_EQ(FormatResult({kSubtract, MakeInteger(5), MakeRow({2}, kI8)}), "i8 3");
  EXPECT_EQ(FormatResult({kAdd, MakeRow({2}, kI8), Scalar(0.5)}), "f64 2.5");
  EXPECT_EQ(FormatResult({kAdd, MakeRow({1}, kBool), MakeInteger(1)}), "i64 2");
  EXPECT_EQ(FormatResult({kDivide, MakeInteger(300), MakeRow({2, 0}, kI8)}), "f64 150 inf");
  EXPECT_EQ(FormatResult({kAdd, MakeRow({2}, kF32), Scalar(std::complex(0.0, 1.0))}), "c64 2+1j");
  EXPECT_EQ(FormatResult({kPower, MakeInteger(2), MakeRow({0, 6}, kI8)}), "i8 1 64");
  EXPECT_EQ(FormatResult({kDivide, MakeDense({{3}}, kF32), MakeInteger(2)}), "f64 1.5");
  EXPECT_EQ(FormatResult({kMultiply, MakeDense({{3}}, kPattern), MakeInteger(2)}), "f64 2");
}

TEST_F(ArrayOperationTest, SpecialValuesFollowNumPy) {
  const CsrMatrix special = MakeSparse(4, {{{0, kNotANumber}, {1, kInf}, {2, -1}}});
  const CsrMatrix empty = MakeSparse(4, {{}});
  EXPECT_EQ(FormatResult({kMultiply, special, empty}), "f64 nan nan");
  EXPECT_EQ(FormatResult({kMaximum, empty, special}), "f64 nan inf");
  EXPECT_EQ(FormatResult({kMinimum, special, empty}), "f64 nan -1");
  EXPECT_EQ(FormatResult({kMaximum, special, MakeInteger(0)}), "f64 nan inf");
  EXPECT_EQ(FormatResult({kMultiply, special, Scalar(0.0)}), "f64 nan nan -0");
  EXPECT_EQ(FormatResult({kSubtract, MakeInteger(0), special}), "f64 nan -inf 1");
  EXPECT_EQ(FormatResult({kMax, special}), "f64 nan");
  EXPECT_EQ(FormatResult({kMax, MakeSparse(2, {{{0, -2}}})}), "f64 0");
  EXPECT_EQ(FormatResult({kMax, MakeRow({-kInf, -kInf})}), "f64 -inf");
  EXPECT_EQ(FormatResult({kAsType, MakeRow({-128.9, 127.9}), {}, {.type = kI8}}), "i8 -128 127");
  EXPECT_EQ(FormatResult({kAsType, MakeRow({1e300}), {}, {.type = kF32}}), "f32 inf");
  EXPECT_EQ(FormatResult({kAbs, MakeRow({-1e300, 0, -kInf}, kC128)}), "f64 1e+300 0 inf");
  EXPECT_EQ(FormatResult({kPower, MakeRow({-2}, kI8), MakeInteger(7)}), "i8 -128");
  for (const int index : {0, 40, 99}) {  // In the first vector, a later one, and the remainder.
    std::vector<double> values(100, 1);
    values[index] = kNotANumber;
    EXPECT_EQ(FormatResult({kMax, MakeRow(values)}), "f64 nan");
  }
}

TEST_F(ArrayOperationTest, IntegersAreExactOrOutOfRange) {
  std::vector<double> values(3000, 1);
  values[2100] = -128;
  const Array row = MakeRow(values, kI8);
  const Array large = MakeRow({0x1p62, 0x1p62}, kI64);
  const std::pair<Call, const char*> cases[] = {
      {{kNegative, row}, "row 0, column 2100"},
      {{kAbs, row}, "column 2100"},
      {{kSubtract, row, MakeInteger(1)}, "column 2100"},
      {{kMultiply, row, row}, "column 2100"},
      {{kPower, row, row}, "column 2100"},
      {{kAdd, row, MakeInteger(300)}, "300"},
      {{kAdd, MakeSparse(3, {{{0, 1}}, {{2, 99}}}, kI8), MakeSparse(3, {{}, {{2, 99}}}, kI8)},
       "row 1, column 2"},
      {{kAsType, MakeRow({1, kNotANumber}), {}, {.type = kI32}}, "column 1"},
      {{kAsType, MakeRow({-0x1p63, 0x1p63}), {}, {.type = kI64}}, "column 1"},
      {{kMultiply, large, MakeInteger(2)}, "i64"},
      {{kSum, large}, "int64"},
      {{kSum, MakeDense({{0x1p62, 1}, {0x1p62, 1}}, kI64), {}, {.axis = 0}}, "int64"},
      {{kDot, large, large}, "int64"}};
  for (const auto& [call, text] : cases) EXPECT_TRUE(HasStatus(call.Apply(), kOutOfRange, text));
  EXPECT_EQ(FormatResult({kSum, MakeRow({0x1p62, 1}, kI64)}), "i64 4611686018427387905");
}

TEST_F(ArrayOperationTest, InvalidRequestsNameTheCause) {
  const CsrMatrix matrix = MakeOnes(2, 3);
  const Array row = MakeRow({1, 2, 3});
  const std::pair<Call, const char*> cases[] = {
      {{kAdd, matrix}, "requires the operand y"},
      {{kAbs, matrix, matrix}, "does not use the operand y"},
      {{kAbs, matrix, {}, {.transpose_y = true}}, "transpose_y"},
      {{kAdd, row, row, {.axis = 0}}, "does not use axis"},
      {{kSum, row, {}, {.top_k = 1}}, "does not use top_k"},
      {{kSum, row, {}, {.axis = 2}}, "axis is 2"},
      {{kSum, row, {}, {.threads = -1}}, "threads is -1"},
      {{kNorm, matrix}, "a sparse matrix as x"},
      {{kDiagonal, row}, "a dense array as x"},
      {{kDot, row, Scalar(1.0)}, "a scalar as y"},
      {{kAbs, DenseArray(DenseView{2, 2, {kF64, nullptr, 0}})}, "has 0 values"},
      {{kAdd, matrix, matrix, {.transpose_y = true}}, "x is 2×3 and y is 3×2"},
      {{kAdd, row, MakeRow({1, 2})}, "x is 1×3 and y is 1×2"},
      {{kMultiply, matrix, row, {.transpose_y = true}}, "y is 3×1"},
      {{kDot, row, MakeRow({1})}, "equal sizes"},
      {{kAdd, matrix, Scalar(1.0)}, "dense"},
      {{kAdd, matrix, row}, "dense"},
      {{kDivide, matrix, matrix}, "dense"},
      {{kDivide, Scalar(1.0), matrix}, "dense"},
      {{kPower, matrix, Scalar(0.0)}, "dense"},
      {{kMaximum, matrix, Scalar(1.0)}, "dense"},
      {{kMinimum, matrix, Scalar(kNotANumber)}, "dense"},
      {{kDivide, matrix, Scalar(0.0)}, "nonzero"},
      {{kPower, MakeRow({1}, kI32), MakeInteger(-1)}, "non-negative exponent"},
      {{kNegative, MakeRow({1}, kBool)}, "bool"},
      {{kAsType, row}, "requires type"},
      {{kAsType, row, {}, {.type = kPattern}}, "pattern"},
      {{kSliceRows, matrix, {}, {.row_end = 3}}, "row_end is 3"},
      {{kReshape, row, {}, {.rows = 2}}, "has 3 values"},
      {{kTriangle, matrix}, "triangle"},
      {{kPrune, matrix, {}, {.smallest = true}}, "requires top_k"}};
  for (const auto& [call, text] : cases) {
    EXPECT_TRUE(HasStatus(call.Apply(), kInvalidArgument, text));
  }
}

TEST_F(ArrayOperationTest, SharesPatternsAndReshapedValues) {
  const CsrMatrix matrix = MakeOnes(2, 3);
  for (const Call& call : {Call{kPower, matrix, Scalar(2.0)}, Call{kAdd, matrix, matrix}}) {
    EXPECT_EQ(ToStoredEntries(GetValueOrThrow(call.Apply())).columns().data(),
              matrix.columns().data());
  }
  const DenseArray dense = MakeDenseArray(matrix);
  const auto reshaped = std::get<DenseArray>(ApplyOrThrow(kReshape, dense, {}, {.cols = 2}));
  EXPECT_EQ(reshaped.shape(), (DenseShape{3, 2}));
  EXPECT_EQ(reshaped.values().data, dense.values().data);
}

TEST_F(ArrayOperationTest, ThreadCountAndMemoryLimitDoNotChangeResults) {
  for (Call call : GetLargeCalls()) {
    SCOPED_TRACE(Name(call.operation));
    ThreadExecutor executor(3);
    int64_t admitted_bytes = 0;
    const Context context{
        .executor = &executor,
        .admit = [&](int64_t bytes) { return admitted_bytes += bytes, absl::OkStatus(); },
        .admit_spare = [](int64_t) { return absl::ResourceExhaustedError("no spare memory"); }};
    const CsrMatrix result = ToStoredEntries(GetValueOrThrow(call.Apply(context)));
    EXPECT_GT(executor.task_count(), 0U);
    EXPECT_GE(admitted_bytes, result.values().bytes());
    call.options.threads = 1;
    EXPECT_TRUE(IsBitwiseEqual(result, ToStoredEntries(GetValueOrThrow(call.Apply()))));
  }
}

TEST_F(ArrayOperationTest, ManyBlocksGiveTheSameEntriesAsOne) {
  const Call& add = GetLargeCalls()[0];
  const ArrayOptions last_rows{.row_begin = 2990};
  const auto slice = [&](const Array& x) { return ApplyOrThrow(kSliceRows, x, {}, last_rows); };
  EXPECT_TRUE(IsBitwiseEqual(
      ToStoredEntries(slice(GetValueOrThrow(add.Apply()))),
      ToStoredEntries(ApplyOrThrow(kAdd, slice(add.x), slice(add.y.value_or(add.x))))));
  const CsrMatrix ones = MakeOnes(100000, 3, kI8);
  for (const Array& x : {Array(ones), Array(MakeDenseArray(ones))}) {
    EXPECT_EQ(FormatResult({kSum, x, {}, {.axis = 0}}), "i64 100000 100000 100000");
    EXPECT_EQ(FormatResult({kSum, ApplyOrThrow(kSum, x, {}, {.axis = 1})}), "i64 300000");
  }
}

TEST_F(ArrayOperationTest, SmallVectorsStayOnTheCallingThread) {
  ThreadExecutor executor(4);
  const Array x = MakeRow(std::vector<double>(36000, 1));
  for (const auto operation : {kAdd, kDot})
    ApplyOrThrow(operation, x, x, {}, {.executor = &executor});
  EXPECT_EQ(executor.task_count(), 0U);
}

TEST_F(ArrayOperationTest, CancellationAndRejectedMemoryEndTheCall) {
  for (Call call : GetLargeCalls()) {
    call.options.threads = 1;
    int check_count = 0;
    const auto cancel_second_check = [&](double) {
      return ++check_count == 2 ? absl::CancelledError() : absl::OkStatus();
    };
    EXPECT_TRUE(HasStatus(call.Apply({.on_progress = cancel_second_check}), kCancelled));
    const auto reject = [](int64_t) { return absl::ResourceExhaustedError("over budget"); };
    EXPECT_TRUE(HasStatus(call.Apply({.admit = reject}), kResourceExhausted, "over budget"));
  }
}

}  // namespace
}  // namespace sparsewire::testing
