// Compares array operations on random operands of every type with their definitions on dense grids.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <random>

#include "absl/strings/str_cat.h"
#include "core/matrix/type_rules.h"
#include "tests/core/array_support.h"

namespace sparsewire::testing {
namespace {

class ArrayOracleTest : public ::testing::TestWithParam<ValueType> {
 protected:
  using enum ArrayOperation;
  using enum ValueType;
  using Value = EntryGrid::Value;
  using Entry = std::optional<Value>;

  // Covers empty arrays, vectors, rows that are vectorized, and more entries than one chunk.
  static constexpr std::pair<int64_t, int64_t> kShapes[] = {{0, 3}, {3, 0}, {1, 1},   {1, 7},
                                                            {9, 1}, {6, 5}, {4, 290}, {150, 9}};

  // The type of the values that the tested type stands for.
  static ValueType GetValueType() { return GetParam() == kPattern ? kF64 : GetParam(); }

  Array MakeOperand(int64_t rows, int64_t cols, bool is_sparse, ValueType type = GetParam()) {
    return MakeRandomArray(random_, rows, cols, type == kPattern && !is_sparse ? kF64 : type,
                           is_sparse);
  }

  // Calls `test(x, grid)` for a sparse and a dense operand of each shape.
  void ForEachOperand(const std::function<void(const Array&, const EntryGrid&)>& test) {
    for (const auto& [rows, cols] : kShapes) {
      for (const bool is_sparse : {true, false}) {
        SCOPED_TRACE(absl::StrCat(rows, "×", cols, is_sparse ? " sparse" : " dense"));
        const Array x = MakeOperand(rows, cols, is_sparse);
        test(x, ToGrid(x));
      }
    }
  }

  // `expected` gives only the shape, type and kind.
  static void ExpectEntries(const Array& result, const EntryGrid& expected,
                            const std::function<Entry(int64_t, int64_t)>& get_expected) {
    const EntryGrid grid = ToGrid(result);
    ASSERT_EQ(std::tuple(grid.rows, grid.cols, grid.is_sparse),
              std::tuple(expected.rows, expected.cols, expected.is_sparse));
    ASSERT_STREQ(Name(grid.type), Name(expected.type));
    const double tolerance = grid.type == kF32 || grid.type == kC64 ? 1e-6 : 1e-14;
    for (int64_t i = 0; i < std::ssize(grid.entries); ++i) {
      const Entry entry = grid.entries[i];
      const Entry expected_entry = get_expected(i / grid.cols, i % grid.cols);
      if (entry == expected_entry) continue;
      ASSERT_TRUE(entry && expected_entry) << "the patterns differ at index " << i;
      // The edge cases test infinities and NaN.
      if (!std::isfinite(std::abs(*entry)) && !std::isfinite(std::abs(*expected_entry))) continue;
      ASSERT_LE(std::abs(*entry - *expected_entry), tolerance * std::abs(*expected_entry))
          << *entry << " differs from " << *expected_entry << " at index " << i;
    }
  }

  static Value Evaluate(ArrayOperation operation, ValueType type, Value x, Value y) {
    Value result = x.real() > y.real() ? x : y;
    if (operation == kMinimum) result = x.real() < y.real() ? x : y;
    if (operation == kAdd) result = x + y;
    if (operation == kSubtract) result = x - y;
    if (operation == kMultiply) result = x * y;
    if (operation == kDivide) result = x / y;
    return type == kBool ? Value(result != 0.0) : result;
  }

  static void ExpectBinary(ArrayOperation operation, const Array& x, const Array& y) {
    SCOPED_TRACE(Name(operation));
    const EntryGrid a = ToGrid(x);
    const EntryGrid b = ToGrid(y);
    ValueType type = PromoteTypes(a.type, b.type);
    if (type == kPattern || (operation == kDivide && IsIntegerType(type))) type = kF64;
    if ((IsComplexType(type) && (operation == kMaximum || operation == kMinimum)) ||
        (type == kBool && operation == kSubtract && !a.is_sparse)) {
      EXPECT_FALSE(ApplyArrayOperation(operation, x, y).ok());
      return;
    }
    const EntryGrid expected{a.rows == 1 ? b.rows : a.rows, a.cols == 1 ? b.cols : a.cols, type,
                             a.is_sparse || b.is_sparse};
    ExpectEntries(ApplyOrThrow(operation, x, y), expected, [&](int64_t i, int64_t j) -> Entry {
      const Entry left = a.GetEntry(i, j);
      const Entry right = b.GetEntry(i, j);
      const Value value = Evaluate(operation, type, left.value_or(0), right.value_or(0));
      const bool is_stored = a.is_sparse && b.is_sparse ? value != 0.0 : left && right;
      return is_stored ? Entry(value) : std::nullopt;
    });
  }

  std::mt19937 random_{static_cast<unsigned>(GetParam())};
};

TEST_P(ArrayOracleTest, CombinesAndBroadcastsTwoOperands) {
  ForEachOperand([&](const Array& x, const EntryGrid& grid) {
    const auto make_y = [&](int64_t rows, int64_t cols, bool is_sparse) {
      const auto other_type = static_cast<ValueType>(random_() % Names<ValueType>::kNames.size());
      return MakeOperand(rows, cols, is_sparse, random_() % 2 == 0 ? GetParam() : other_type);
    };
    for (const auto operation : {kAdd, kSubtract, kMultiply, kMaximum, kMinimum}) {
      ExpectBinary(operation, x, make_y(grid.rows, grid.cols, grid.is_sparse));
    }
    ExpectBinary(kSubtract, x, x);
    for (const auto& [rows, cols] :
         {std::pair{grid.rows, grid.cols}, {1, grid.cols}, {grid.rows, 1}, {1, 1}}) {
      ExpectBinary(kDivide, x, make_y(rows, cols, false));
      ExpectBinary(grid.is_sparse ? kMultiply : kSubtract, make_y(rows, cols, false), x);
      if (grid.is_sparse) ExpectBinary(kMultiply, make_y(rows, cols, true), x);
    }
  });
  ExpectBinary(kAdd, MakeOperand(70, 1, false), MakeOperand(1, 30, false));
}

TEST_P(ArrayOracleTest, CombinesBands) {
  const auto make_band = [&](int64_t first_diagonal, int64_t last_diagonal) {
    const Array upper =
        ApplyOrThrow(kTriangle, ToStoredEntries(MakeOperand(20, 20, false)), {},
                     {.triangle = Triangle::kUpper, .diagonal_offset = first_diagonal});
    return ApplyOrThrow(kTriangle, upper, {},
                        {.triangle = Triangle::kLower, .diagonal_offset = last_diagonal});
  };
  ExpectBinary(kSubtract, make_band(-3, 1), make_band(0, 4));
  ExpectBinary(kSubtract, make_band(0, 1), make_band(-2, 3));
}

TEST_P(ArrayOracleTest, MapsStoredEntries) {
  ForEachOperand([&](const Array& x, const EntryGrid& grid) {
    const auto expect = [&](const Array& result, ValueType type,
                            const std::function<Value(Value)>& function) {
      ExpectEntries(result, {grid.rows, grid.cols, type, grid.is_sparse},
                    [&](int64_t i, int64_t j) { return grid.GetEntry(i, j).transform(function); });
    };
    const ValueType type = GetValueType();
    expect(ApplyOrThrow(kAbs, x), GetRealType(type), [](Value v) { return std::abs(v); });
    expect(ApplyOrThrow(kConj, x), grid.type, [](Value v) { return std::conj(v); });
    if (type != kBool) expect(ApplyOrThrow(kNegative, x), type, std::negate());
    expect(ApplyOrThrow(kPower, x, Scalar(int64_t{3})), type == kBool ? kI64 : type,
           [](Value v) { return v * v * v; });
    for (const double exponent : {2.0, 0.5, -1.0, 1.0, 1.5}) {
      expect(ApplyOrThrow(kPower, x, Scalar(exponent)), IsIntegerType(type) ? kF64 : type,
             [&](Value v) -> Value {
               return IsComplexType(type) ? std::pow(v, exponent) : std::pow(v.real(), exponent);
             });
    }
    for (const ValueType to : {kF32, kF64, kI8, kI32, kI64, kC64, kC128, kBool}) {
      expect(ApplyOrThrow(kAsType, x, {}, {.type = to}), to, [&](Value v) {
        return to == kBool ? Value(v != 0.0) : IsComplexType(to) ? v : v.real();
      });
    }
  });
}

TEST_P(ArrayOracleTest, ReducesWholeAndByAxis) {
  ForEachOperand([&](const Array& x, const EntryGrid& grid) {
    const ValueType type = GetValueType();
    for (const std::optional<int> axis : {std::optional<int>(), {0}, {1}}) {
      for (const auto operation : {kSum, kMax}) {
        EntryGrid expected{axis == 1 ? grid.rows : 1, axis == 0 ? grid.cols : 1,
                           operation == kSum && IsIntegerType(type) ? kI64 : type};
        const bool has_no_terms = (axis != 1 && grid.rows == 0) || (axis != 0 && grid.cols == 0);
        if (operation == kMax && (has_no_terms || IsComplexType(type))) {
          EXPECT_FALSE(ApplyArrayOperation(kMax, x, {}, {.axis = axis}).ok());
          continue;
        }
        for (int64_t i = 0; i < std::ssize(grid.entries); ++i) {
          Entry& total = expected.entries[!axis ? 0 : axis == 0 ? i % grid.cols : i / grid.cols];
          const Value term = grid.entries[i].value_or(0);
          total = total ? Evaluate(operation == kSum ? kAdd : kMaximum, kF64, *total, term) : term;
        }
        const auto get_total = [&](int64_t i, int64_t j) {
          return expected.entries[i + j].value_or(0);
        };
        ExpectEntries(ApplyOrThrow(operation, x, {}, {.axis = axis}), expected, get_total);
        const auto other_axis = axis.transform([](int index) { return 1 - index; });
        ExpectEntries(ApplyOrThrow(operation, x, {}, {.transpose_x = true, .axis = other_axis}),
                      {expected.cols, expected.rows, expected.type}, get_total);
      }
    }
  });
}

TEST_P(ArrayOracleTest, ComputesDotProductsAndNorms) {
  ForEachOperand([&](const Array& x, const EntryGrid& grid) {
    if (grid.is_sparse) return;
    const Array y = MakeOperand(grid.cols, grid.rows, false);
    const EntryGrid other = ToGrid(y);
    Value dot, vdot;
    double one_norm = 0, square_sum = 0, max_norm = 0;
    for (size_t i = 0; i < grid.entries.size(); ++i) {
      const Value value = grid.entries[i].value_or(0);
      dot += value * other.entries[i].value_or(0);
      vdot += std::conj(value) * other.entries[i].value_or(0);
      one_norm += std::abs(value);
      square_sum += std::norm(value);
      max_norm = std::max(max_norm, std::abs(value));
    }
    const auto expect = [](const Array& result, ValueType type, Value value) {
      ExpectEntries(result, {1, 1, type},
                    [&](int64_t, int64_t) { return type == kBool ? Value(value != 0.0) : value; });
    };
    const bool is_integer = IsIntegerType(grid.type);
    const ValueType dot_type = is_integer && grid.type != kBool ? kI64 : grid.type;
    expect(ApplyOrThrow(kDot, x, y), dot_type, dot);
    expect(ApplyOrThrow(kVdot, x, y), dot_type, vdot);
    const ValueType norm_type = is_integer ? kF64 : GetRealType(grid.type);
    expect(ApplyOrThrow(kNorm, x), norm_type, std::sqrt(square_sum));
    expect(ApplyOrThrow(kNorm, x, {}, {.norm = Norm::kOne}), norm_type, one_norm);
    expect(ApplyOrThrow(kNorm, x, {}, {.norm = Norm::kInfinity}), norm_type, max_norm);
  });
}

TEST_P(ArrayOracleTest, SelectsByPosition) {
  ForEachOperand([&](const Array& x, const EntryGrid& grid) {
    const int64_t begin = grid.cols / 3;
    const int64_t end = grid.cols - grid.cols / 4;
    ExpectEntries(
        ApplyOrThrow(kSliceRows, x, {}, {.transpose_x = true, .row_begin = begin, .row_end = end}),
        {end - begin, grid.rows, grid.type, grid.is_sparse},
        [&](int64_t i, int64_t j) { return grid.GetEntry(j, begin + i); });
    if (!grid.is_sparse) return;
    for (const int64_t offset : {-200, -2, 0, 3}) {
      const int64_t first_row = std::max<int64_t>(0, -offset);
      const int64_t size = std::min(grid.rows - first_row, grid.cols - first_row - offset);
      ExpectEntries(ApplyOrThrow(kDiagonal, x, {}, {.diagonal_offset = offset}),
                    {std::max<int64_t>(size, 0), 1, GetValueType()}, [&](int64_t i, int64_t) {
                      return grid.GetEntry(first_row + i, first_row + i + offset).value_or(0);
                    });
      for (const Triangle triangle : {Triangle::kUpper, Triangle::kStrictLower}) {
        ExpectEntries(
            ApplyOrThrow(kTriangle, x, {}, {.triangle = triangle, .diagonal_offset = offset}), grid,
            [&](int64_t i, int64_t j) {
              const bool is_kept = (j - i >= offset) == (triangle == Triangle::kUpper);
              return is_kept ? grid.GetEntry(i, j) : std::nullopt;
            });
      }
    }
  });
}

TEST_P(ArrayOracleTest, PrunesByMagnitudeAndThenByRank) {
  ForEachOperand([&](const Array& x, const EntryGrid& grid) {
    for (const ArrayOptions& options : {ArrayOptions{.drop_zeros = true},
                                        {.threshold = 1.5},
                                        {.threshold = 2.5},
                                        {.threshold = 1, .top_k = 3},
                                        {.top_k = 70, .smallest = true}}) {
      if (!grid.is_sparse || (options.top_k > 0 && IsComplexType(grid.type))) return;
      EntryGrid expected{grid.rows, grid.cols, grid.type, true};
      for (int64_t row = 0; row < grid.rows; ++row) {
        std::vector<std::pair<double, int64_t>> ranked;
        for (int64_t i = row * grid.cols; i < (row + 1) * grid.cols; ++i) {
          const Entry entry = grid.entries[i];
          if (entry && std::abs(*entry) >= options.threshold &&
              (!options.drop_zeros || entry != 0.0)) {
            ranked.emplace_back(options.smallest ? entry->real() : -entry->real(), i);
          }
        }
        std::ranges::sort(ranked);
        if (options.top_k > 0) ranked.resize(std::min(options.top_k, std::ssize(ranked)));
        for (const auto& [key, i] : ranked) expected.entries[i] = grid.entries[i];
      }
      ExpectEntries(ApplyOrThrow(kPrune, x, {}, options), expected,
                    [&](int64_t i, int64_t j) { return expected.GetEntry(i, j); });
    }
  });
}

INSTANTIATE_TEST_SUITE_P(EveryType, ArrayOracleTest,
                         ::testing::Values(ValueType::kF32, ValueType::kF64, ValueType::kI8,
                                           ValueType::kI32, ValueType::kPattern, ValueType::kI64,
                                           ValueType::kC64, ValueType::kC128, ValueType::kBool),
                         [](const auto& info) { return Name(info.param); });

}  // namespace
}  // namespace sparsewire::testing
