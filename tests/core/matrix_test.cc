// Tests the validation, canonicalization and conversion of CSR and COO input arrays.
#include <gtest/gtest.h>

#include <cmath>
#include <limits>
#include <map>

#include "core/matrix/validate.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

using Offsets = std::vector<int64_t>;
using Indices = std::vector<int32_t>;
using Doubles = std::vector<double>;

TEST(MatrixTest, ErrorNamesTheArrayAndIndex) {
  const struct {
    int64_t rows, cols;
    Offsets offsets;
    Indices columns;
    Doubles values;
    std::string substring;
  } invalid_inputs[] = {
      {2, 3, {0, 1, 2}, {0, 3}, {1, 1}, "columns[1] is 3"},
      {2, 3, {0, 1, 2}, {-1, 0}, {1, 1}, "columns[0] is -1"},
      {3, 3, {0, 2, 2, 3}, {0, 3, 1}, {1, 1, 1}, "columns[1] is 3"},
      {3, 3, {0, 1, 1, 3}, {0, -2, 1}, {1, 1, 1}, "columns[1] is -2"},
      {1, 3, {0, 2}, {2, INT32_MIN + 2}, {1, 1}, "columns[1] is -2147483646"},
      {1, 3, {0, 2}, {2, INT32_MIN + 3}, {1, 1}, "columns[1] is -2147483645"},
      {1, 0, {0, 1}, {INT32_MIN}, {1}, "columns[0] is -2147483648"},
      {1, 3, {0, 3}, {0, 7, 1}, {1, 1, 1}, "columns[1] is 7"},
      {2, 3, {0, INT64_MIN, 2}, {0, 1}, {1, 1}, "row_offsets[1] decreases"},
      {1, 0, {0, 1}, {0}, {1}, "columns[0] is 0"},
      {3, 3, {0, 2, 1, 2}, {0, 1}, {1, 1}, "row_offsets[2] decreases from 2 to 1"},
      {2, 3, {0, 9, 2}, {0, 1}, {1, 1}, "row_offsets[2] decreases from 9"},
      {2, 3, {1, 1, 2}, {0, 1}, {1, 1}, "row_offsets[0] is 1"},
      {2, 3, {0, 1, 3}, {0, 1}, {1, 1}, "row_offsets[2] is 3"},
      {2, 3, {0, 2}, {0, 1}, {1, 1}, "row_offsets has 2"},
      {0, 3, {}, {}, {}, "row_offsets has 0"},
      {2, 3, {0, 1, 2}, {0, 1}, {1}, "values has 1"},
      {-1, 3, {}, {}, {}, "-1 rows"},
      {kMaxRows + 1, 3, {0}, {}, {}, "268435457 rows"},
      {0, kMaxCols + 1, {0}, {}, {}, "2147483648 columns"},
  };
  for (const auto& input : invalid_inputs) {
    const CsrView view{input.rows, input.cols, input.offsets, input.columns, input.values};
    EXPECT_TRUE(HasStatus(CsrMatrix::Copy(view, "Left"), absl::StatusCode::kInvalidArgument, "Left",
                          input.substring));
    EXPECT_TRUE(HasStatus(CsrMatrix::Borrow(view, "Left"), absl::StatusCode::kInvalidArgument,
                          "Left", input.substring));
  }
}

TEST(MatrixTest, TripletsAreSortedSummedAndChecked) {
  const auto from_triplets = [](const Indices& rows, const Indices& columns,
                                const Doubles& values) {
    return CsrMatrix::FromTriplets({3, 2, rows, columns, values});
  };
  EXPECT_TRUE(
      IsBitwiseEqual(GetValueOrThrow(from_triplets({2, 0, 2, 2}, {1, 1, 0, 1}, {1, 2, 3, 4})),
                     MakeSparse(2, {{{1, 2}}, {}, {{0, 3}, {1, 5}}})));
  EXPECT_TRUE(HasStatus(from_triplets({0, 3}, {0, 0}, {1, 1}), absl::StatusCode::kInvalidArgument,
                        "row_indices[1] is 3"));
  EXPECT_TRUE(HasStatus(from_triplets({0, 0}, {2, 0}, {1, 1}), absl::StatusCode::kInvalidArgument,
                        "columns[0] is 2"));
  EXPECT_TRUE(HasStatus(from_triplets({0}, {0, 0}, {1, 1}), absl::StatusCode::kInvalidArgument,
                        "row_indices has 1"));
  EXPECT_TRUE(HasStatus(from_triplets({0, 0}, {0, 0}, {1}), absl::StatusCode::kInvalidArgument,
                        "values has 1"));
}

TEST(MatrixTest, BorrowCopiesOnlyNonCanonicalInputAndNeverModifiesIt) {
  const Offsets offsets = {0, 2, 2, 4};
  const Doubles values = {1, 2, 3, 4};
  const Indices sorted = {1, 2, 0, 2};
  EXPECT_EQ(GetValueOrThrow(CsrMatrix::Borrow({3, 3, offsets, sorted, values})).columns().data(),
            sorted.data());

  const Indices unsorted = {1, 2, 2, 0};
  const CsrMatrix matrix = GetValueOrThrow(CsrMatrix::Borrow({3, 3, offsets, unsorted, values}));
  EXPECT_TRUE(std::ranges::equal(matrix.columns(), sorted));
  EXPECT_EQ(GetValuesAsDouble(matrix), Doubles({1, 2, 4, 3}));
  EXPECT_EQ(unsorted, Indices({1, 2, 2, 0}));
  EXPECT_EQ(values, Doubles({1, 2, 3, 4}));
}

TEST(MatrixTest, RowsAreSortedAndDuplicatesSummedInInputOrder) {
  std::mt19937 random(1);
  for (const int64_t cols : {int64_t{3}, int64_t{300}, int64_t{70000}, kMaxCols}) {
    std::vector<Entries> unsorted_rows;
    std::vector<Entries> sorted;
    for (const int length : {2, 0, 32, 1, 33, 5, 700, 1}) {
      Entries& row = unsorted_rows.emplace_back();
      std::map<int32_t, double> sums;
      for (int i = 0; i < length; ++i) {
        row.emplace_back(random() % cols, 1.0 / (1 + i));
        sums[row.back().first] += row.back().second;
      }
      sorted.emplace_back(sums.begin(), sums.end());
    }
    EXPECT_TRUE(IsBitwiseEqual(MakeSparse(cols, unsorted_rows), MakeSparse(cols, sorted))) << cols;
  }
}

TEST(MatrixTest, IncrementalValidationMatchesReference) {
  constexpr int32_t kCols = 9;
  std::mt19937 random(2);
  for (int round = 0; round < 300; ++round) {
    Offsets offsets = {0};
    Indices columns;
    for (int rows = round < 6 ? 20000 : round % 9; rows > 0; --rows) {
      for (auto column = static_cast<int32_t>(random() % 14); column < kCols;
           column += 1 + static_cast<int32_t>(random() % 9)) {
        columns.push_back(column);
      }
      offsets.push_back(std::ssize(columns));
    }
    if (round % 3 > 0 && !columns.empty()) {
      columns[random() % columns.size()] = static_cast<int32_t>(random() % (kCols + 2)) - 1;
    }
    bool is_canonical = true;
    for (size_t row = 1; row < offsets.size(); ++row) {
      for (int64_t i = offsets[row - 1] + 1; i < offsets[row]; ++i)
        is_canonical &= columns[i] > columns[i - 1];
    }
    if (round % 7 == 6) offsets[random() % offsets.size()] = round % 2 == 0 ? -9 : 1 << 30;
    const bool valid = round % 7 != 6 &&
                       std::ranges::all_of(columns, [](int32_t c) { return c >= 0 && c < kCols; });

    CsrValidator validator(kCols);
    for (size_t i = 0, j = 0, chunk_count = round % 5; chunk_count > 0; --chunk_count) {
      i += random() % (offsets.size() - i + 1);
      j += random() % (columns.size() - j + 1);
      validator.ValidatePrefix(std::span(offsets).first(i), std::span(columns).first(j));
    }
    const auto order = validator.Finish({std::ssize(offsets) - 1, kCols, offsets, columns}, "A");
    ASSERT_EQ(order.ok(), valid) << round;
    if (valid) {
      ASSERT_EQ(*order == RowOrder::kCanonical, is_canonical) << round;
    }
  }
}

TEST(MatrixTest, OwnerOutlivesAllViews) {
  auto owner = std::make_shared<Offsets>(Offsets{0, 0});
  const std::weak_ptr<Offsets> weak_owner = owner;
  CsrMatrix matrix = GetValueOrThrow(
      GetValueOrThrow(CsrMatrix::Borrow({1, 1, *owner}, "A", owner)).As(ValueType::kF32));
  owner.reset();
  EXPECT_FALSE(weak_owner.expired());
  matrix = CsrMatrix();
  EXPECT_TRUE(weak_owner.expired());
}

TEST(MatrixTest, SumOfDuplicateIntegersMustFitTheType) {
  const auto sum_duplicates = [](const std::vector<int8_t>& values) {
    return CsrMatrix::Copy({1, 1, Offsets{0, 3}, Indices{0, 0, 0}, values});
  };
  EXPECT_EQ(GetValuesAsDouble(GetValueOrThrow(sum_duplicates({100, 100, -90}))), Doubles({110}));
  EXPECT_TRUE(HasStatus(sum_duplicates({100, 100, 1}), absl::StatusCode::kInvalidArgument,
                        "row 0, column 0", "201", "i8"));
}

TEST(MatrixTest, UnrepresentableValueIsNamed) {
  const struct {
    double value;
    ValueType type;
    std::string text;
  } invalid_inputs[] = {
      {300, ValueType::kI8, "300"},      {-129, ValueType::kI8, "-129"},
      {0.5, ValueType::kI8, "0.5"},      {std::nan(""), ValueType::kI8, "nan"},
      {kInf, ValueType::kI32, "inf"},    {2147483648, ValueType::kI32, "2147483648"},
      {1e300, ValueType::kF32, "1e+300"}};
  for (const auto& [value, type, text] : invalid_inputs) {
    const CsrMatrix matrix = MakeSparse(9, {{{0, 1}}, {}, {{7, value}}});
    EXPECT_TRUE(HasStatus(matrix.As(type, "B"), absl::StatusCode::kInvalidArgument,
                          "B: ", "row 2, column 7", text, Name(type)));
  }
  EXPECT_EQ(GetValuesAsDouble(MakeDense({{0.1, 1e-300, -kInf, 16777217}}, ValueType::kF32)),
            Doubles({0.1F, 0, -kInf, 16777216}));
  EXPECT_EQ(GetValuesAsDouble(MakeDense({{-128, 127}}, ValueType::kI8)), Doubles({-128, 127}));
  EXPECT_EQ(GetValuesAsDouble(GetValueOrThrow(MakeDense({{0, 5}}).Pattern().As(ValueType::kI8))),
            Doubles({1, 1}));
}

TEST(MatrixTest, Transposes) {
  for (const ValueType type : {ValueType::kF64, ValueType::kI8, ValueType::kPattern}) {
    EXPECT_TRUE(IsBitwiseEqual(
        GetValueOrThrow(MakeSparse(3, {{{0, 1}, {2, 2}}, {{2, 3}}}, type).Transposed()),
        MakeSparse(2, {{{0, 1}}, {}, {{0, 2}, {1, 3}}}, type)));
  }
  EXPECT_TRUE(HasStatus(MakeSparse(kMaxCols, {{}}).Transposed(), absl::StatusCode::kInvalidArgument,
                        "transpose", "rows"));
}

}  // namespace
}  // namespace sparsewire::testing
