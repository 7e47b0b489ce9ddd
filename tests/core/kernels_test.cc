// Tests every SpGEMM kernel against the oracle, on structures that cover each of its code paths,
// and tests the selection of kernels.
#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <functional>
#include <initializer_list>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "sparsewire/generate.h"
#include "sparsewire/plan.h"
#include "tests/core/cases.h"
#include "tests/support/guard_page.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"

namespace sparsewire::testing {
namespace {

struct Structure {
  std::string name;
  std::function<Operands(ValueType)> make_operands;
};

template <typename Generator>
Structure MakeSquare(std::string name, Generator generator) {
  return {std::move(name), [=](ValueType type) {
            const CsrMatrix a = GetValueOrThrow(Generate(generator, {.type = type}));
            return Operands{a, a.rows() == a.cols() ? a : GetValueOrThrow(a.Transposed())};
          }};
}

Structure MakeMixedProduct(std::string name, int32_t rows, int32_t inner, int32_t cols,
                           int32_t a_max_length, int32_t b_max_length) {
  return {std::move(name), [=](ValueType type) {
            std::mt19937 random(cols);
            const CsrMatrix a = MakeMixedRows(random, rows, inner, a_max_length, type);
            return Operands{a, MakeMixedRows(random, inner, cols, b_max_length, type)};
          }};
}

// Rows with every product count from 0 to more than the sorting network's maximum length.
Operands MakeEveryLength(ValueType type) {
  std::vector<Entries> a(140);
  for (int32_t row = 0; row < 140; ++row) {
    for (int32_t i = 0; i < row; ++i) a[row].emplace_back((row * 7 + i) % 300, i % 5 - 2);
  }
  return {MakeSparse(300, a, type), GetValueOrThrow(Generate(Uniform{300, 90, 1}, {.type = type}))};
}

// Rows whose lengths are around each register capacity, and whose spans are around the limit of
// 16-bit keys. The products of a row have distinct columns, or else some columns repeat.
Operands MakeRegisterLimits(ValueType type) {
  constexpr int32_t kFirstColumn = 1000;
  constexpr int32_t kDistinctCount = 257;
  // Rows 0 to 2 of B hold the possible last columns. The others repeat after kDistinctCount rows.
  std::vector<Entries> b;
  for (const int32_t offset : {65534, 65535, 65536}) b.push_back({{kFirstColumn + offset, 2}});
  for (int32_t i = 0; i < 2 * kDistinctCount; ++i) {
    b.push_back({{kFirstColumn + i * 100 % kDistinctCount * 250, i % 5 + 1}});
  }
  std::vector<Entries> a;
  for (int32_t last = 0; last < 3; ++last) {
    for (const int32_t capacity : {16, 32, 64, 96, 128, 192, 256}) {
      for (const int32_t length : {capacity - 1, capacity, capacity + 1}) {
        const int32_t repeated_count = length < capacity ? length / 3 : 0;
        Entries& row = a.emplace_back(Entries{{last, 1}});
        for (int32_t i = 0; i < length - 1 - repeated_count; ++i) {
          row.emplace_back(3 + i, i % 3 + 1);
        }
        for (int32_t i = 0; i < repeated_count; ++i) row.emplace_back(3 + kDistinctCount + i, -1);
      }
    }
  }
  return {MakeSparse(static_cast<int32_t>(b.size()), a, type), MakeSparse(67000, b, type)};
}

// A row whose products exceed the capacity of the product buffer, between short rows.
Operands MakeHugeRow(ValueType type) {
  std::vector<Entries> a = {{{3, 1}, {5, 2}}, {}, {{7, 1}, {8, -1}}};
  for (int32_t k = 0; k < 300; ++k) a[1].emplace_back(k, k % 3 + 1);
  return {MakeSparse(300, a, type),
          GetValueOrThrow(Generate(Uniform{300, 5000, 30}, {.type = type}))};
}

// Every second row of B cancels the previous one, so sums repeatedly return to zero and the
// accumulator's column list has many duplicates.
Operands MakeCancelling(ValueType type) {
  std::vector<Entries> a(2);
  std::vector<Entries> b(8);
  for (int32_t k = 0; k < 8; ++k) {
    a[k / 7].emplace_back(k, k % 2 == 0 ? 1 : -1);
    for (int32_t i = 0; i < 600; ++i) b[k].emplace_back(i < 300 ? i : 3 * i + k / 4, i % 3);
  }
  return {MakeSparse(8, a, type), MakeSparse(2000, b, type)};
}

// Few products over many columns, so that bitmap ranking uses three levels.
Operands MakeVeryWide(ValueType type) {
  return {GetValueOrThrow(Generate(Uniform{5, 700, 4}, {.type = type})),
          GetValueOrThrow(Generate(Uniform{700, 1000000, 24}, {.type = type}))};
}

// Rows of B that nearly fill column ranges, which are nested, overlapping or disjoint.
Operands MakeNearlyDense(ValueType type) {
  std::vector<Entries> b(30);
  for (int32_t k = 0; k < 30; ++k) {
    const int32_t first = k % 7 * 5 + k / 20 * 130;
    for (int32_t i = 0; i < 70 + k / 2 * 3; ++i) {
      if ((i + k / 2 * 3) % 11 != 0 || k == 4) b[k].emplace_back(first + i, (i + k) % 7 - 3);
    }
  }
  return {GetValueOrThrow(Generate(Uniform{19, 30, 22}, {.type = type})), MakeSparse(300, b, type)};
}

// Rows of A with zero, one or rarely two entries, and two long rows whose strips must be split.
Operands MakeMostlySingles(ValueType type) {
  std::vector<Entries> a(600);
  for (int32_t row = 0; row < 600; ++row) {
    if (row % 3 != 1) a[row].emplace_back(row % 90, 2);
    if (row > 400 && row % 50 == 0) a[row].emplace_back(99, -1);
  }
  for (int32_t k = 0; k < 91; ++k) a[0].emplace_back(k, 1);
  for (int32_t k = 0; k < 100; ++k) a[18].emplace_back(k, 1);
  return {MakeSparse(100, a, type),
          GetValueOrThrow(Generate(Uniform{100, 200, 32}, {.type = type}))};
}

// Bands whose sequences of shifted rows end for each possible reason: a row of A or of B is longer,
// has one other column, or is empty. The sequences have lengths on both sides of a strip.
Operands MakeInterruptedBands(ValueType type) {
  const auto make_band = [&](int32_t rows, std::initializer_list<int32_t> diagonals) {
    std::vector<Entries> band(rows);
    for (int32_t row = 0; row < rows; ++row) {
      for (const int32_t diagonal : diagonals) {
        band[row].emplace_back(row + diagonal, (row * 3 + diagonal) % 7 - 3);
      }
    }
    return band;
  };
  std::vector<Entries> a = make_band(301, {0, 1, 3, 320});
  std::vector<Entries> b = make_band(621, {0, 1, 2, 5, 8, 11, 12});
  a[75].emplace_back(500, 1);
  a[84][2].first += 1;
  a[97].clear();
  b[130][3].first += 1;
  b[165].emplace_back(600, 2);
  for (int32_t k = 520; k < 560; ++k) b[k].clear();
  return {MakeSparse(621, a, type), MakeSparse(633, b, type)};
}

// One strip with the entry and product counts of shifted rows, although its last row is empty.
Operands MakeEmptyLastRow(ValueType type) {
  std::vector<Entries> a(8);
  for (int32_t i = 0; i < 16; ++i) a[std::min(i / 2, 6)].emplace_back(i, i % 3 + 1);
  return {MakeSparse(16, a, type), GetValueOrThrow(Generate(Uniform{16, 20, 2}, {.type = type}))};
}

// Short rows of B, whose lengths are tabulated, and rows around the length at which that saturates.
Operands MakeSaturatedLengths(ValueType type) {
  std::vector<Entries> b(120);
  for (int32_t k = 0; k < 120; ++k) {
    for (int32_t i = 0; i < (k % 40 == 0 ? 254 + k / 40 : k % 2); ++i) b[k].emplace_back(k + i, 1);
  }
  return {GetValueOrThrow(Generate(Uniform{60, 120, 5}, {.type = type})), MakeSparse(400, b, type)};
}

// Rows of B with 0 to 9 entries that end in the last of `cols` columns. All values are -3, except
// that the last one is `last_value`.
Operands MakeRowsInLastColumn(int32_t cols, double last_value, ValueType type) {
  std::vector<Entries> b(20);
  for (int32_t k = 0; k < 20; ++k) {
    for (int32_t i = k % 10 - 1; i >= 0; --i) b[k].emplace_back(cols - 1 - i * k * 97, -3);
  }
  b.back().back().second = last_value;
  return {GetValueOrThrow(Generate(Uniform{9, 20, 12}, {.type = type})), MakeSparse(cols, b, type)};
}

// A directed path, and a hub with edges to and from two thirds of the other vertices.
CsrMatrix MakeHubGraph(int32_t size, int32_t hub, ValueType type) {
  std::vector<Entries> rows(size);
  for (int32_t vertex = 0; vertex < size; ++vertex) {
    if (vertex == hub) continue;
    if (vertex + 1 < size) rows[vertex].emplace_back(vertex + 1, vertex % 5 + 1);
    if (vertex % 3 != 1) rows[vertex].emplace_back(hub, 2);
    if (vertex % 3 != 2) rows[hub].emplace_back(vertex, vertex % 7 - 3);
  }
  return MakeSparse(size, rows, type);
}

std::vector<Structure> ListStructures() {
  return {
      MakeSquare("Stencil", Stencil{.side = 15}),
      MakeSquare("PowerLaw", Rmat{.scale = 7, .edge_factor = 6}),
      MakeSquare("Blocks", Blocks{.rows = 75, .cols = 75, .block_size = 7, .blocks_per_row = 2}),
      MakeSquare("DenseColumns",
                 DenseColumns{.rows = 70, .cols = 40, .per_row = 2, .dense_columns = 2}),
      MakeMixedProduct("MixedNarrow", 61, 50, 33, 20, 20),
      MakeMixedProduct("MixedLong", 27, 40, 700, 8, 200),
      MakeMixedProduct("MixedWide", 29, 300, 60000, 12, 40),
      MakeMixedProduct("MixedRenumbered", 21, 30, 2000000000, 10, 30),
      {"EveryLength", MakeEveryLength},
      {"RegisterLimits", MakeRegisterLimits},
      {"HugeRow", MakeHugeRow},
      {"Cancelling", MakeCancelling},
      {"VeryWide", MakeVeryWide},
      {"MostlySingles", MakeMostlySingles},
      {"NearlyDense", MakeNearlyDense},
      {"InterruptedBands", MakeInterruptedBands},
      {"EmptyLastRow", MakeEmptyLastRow},
      {"SaturatedLengths", MakeSaturatedLengths},
      {"EqualValuesShortColumns", std::bind_front(MakeRowsInLastColumn, 65536, -3)},
      {"OneUnequalValueLongColumns", std::bind_front(MakeRowsInLastColumn, 65537, 2)},
  };
}

class KernelsTest : public ::testing::TestWithParam<Structure> {
 protected:
  static void ExpectKernelsMatchOracle(Operands operands, Semiring semiring) {
    operands.a = CopyBeforeGuardPages(operands.a);
    operands.b = CopyBeforeGuardPages(operands.b);
    if (operands.mask) operands.mask = CopyBeforeGuardPages(*operands.mask);
    const Oracle oracle(operands, {.semiring = semiring});
    for (SpGEMMOptions options : ListKernelOptions(operands.mask.has_value())) {
      if (semiring == Semiring::kMinPlus && options.policy == "blocked") continue;
      SCOPED_TRACE(GetKernelName(options) + " " + Name(operands.a.type()));
      options.semiring = semiring;
      const Product product = GetValueOrThrow(SpGEMM(operands, options));
      EXPECT_TRUE(oracle.Matches(product.matrix));
      if (options.policy != "auto") {
        EXPECT_EQ(
            GetKernelName({.backend = product.report.backend, .policy = product.report.policy}),
            GetKernelName(options));
      }
      if (operands.mask) continue;
      EXPECT_TRUE(oracle.Matches(SortRows(GetValueOrThrow(SpGEMMUnsorted(operands, options)))))
          << "unsorted";
      const Plan plan = GetValueOrThrow(Plan::Analyze(operands, options));
      EXPECT_TRUE(oracle.Matches(GetValueOrThrow(plan.Multiply(operands)).matrix)) << "planned";
    }
  }
};

constexpr std::array kTypes = {ValueType::kF32, ValueType::kF64, ValueType::kI8};

TEST_P(KernelsTest, PlusTimes) {
  for (const ValueType type : kTypes) {
    ExpectKernelsMatchOracle(GetParam().make_operands(type), Semiring::kPlusTimes);
  }
}

TEST_P(KernelsTest, MinPlus) {
  for (const ValueType type : kTypes) {
    ExpectKernelsMatchOracle(GetParam().make_operands(type), Semiring::kMinPlus);
  }
}

TEST_P(KernelsTest, Masked) {
  std::mt19937 random(5);
  for (const ValueType type : kTypes) {
    Operands operands = GetParam().make_operands(type);
    operands.mask = MakeMixedRows(random, static_cast<int32_t>(operands.a.rows()),
                                  static_cast<int32_t>(operands.b.cols()), 60, ValueType::kPattern);
    ExpectKernelsMatchOracle(operands,
                             type == ValueType::kF32 ? Semiring::kMinPlus : Semiring::kPlusTimes);
  }
}

TEST_P(KernelsTest, MaskedCounts) {
  Operands operands = GetParam().make_operands(ValueType::kI8);
  operands.mask = GetValueOrThrow(SpGEMM(operands, {.top_k = 9})).matrix;
  ExpectKernelsMatchOracle(operands, Semiring::kPlusPair);
}

TEST_P(KernelsTest, SymbolicPhaseCountsEntries) {
  const Operands operands = GetParam().make_operands(ValueType::kF32);
  const Product product = GetValueOrThrow(SpGEMM(operands));
  for (const Backend backend : {Backend::kScalar, Backend::kAuto}) {
    const ProductSize size = GetValueOrThrow(Estimate(operands, {.backend = backend}));
    EXPECT_EQ(size.result, product.matrix.shape());
    int64_t products = 0;
    for (const int32_t k : operands.a.columns()) {
      products += operands.b.row_offsets()[k + 1] - operands.b.row_offsets()[k];
    }
    EXPECT_EQ(size.products, products);
  }
}

INSTANTIATE_TEST_SUITE_P(All, KernelsTest, ::testing::ValuesIn(ListStructures()),
                         [](const auto& test) { return test.param.name; });

// With alpha, a plan runs the kernel instead of an index map.
TEST(RankedKernelTest, PlanUsesNewValuesOfB) {
  const SpGEMMOptions options{.alpha = 2, .policy = "ranked"};
  const Plan plan =
      GetValueOrThrow(Plan::Analyze(MakeRowsInLastColumn(20000, -3, ValueType::kF64), options));
  const Operands operands = MakeRowsInLastColumn(20000, 5, ValueType::kF64);
  EXPECT_TRUE(Oracle(operands, options).Matches(GetValueOrThrow(plan.Multiply(operands)).matrix));
}

// Row 0 has so many products that the second block starts at row 1. Rows 7 and 8 are in different
// strips, and together have more entries than any strip, by which the workspace is sized.
TEST(BlockedKernelTest, BlockMayStartInsideAStrip) {
  constexpr int32_t kCols = 33000;
  constexpr int32_t kRowLength = 100;
  std::vector<Entries> a(64);
  std::vector<Entries> b(1);
  a[0].emplace_back(0, 1);
  for (int32_t column = 0; column < kCols; ++column) b[0].emplace_back(column, 1);
  for (int32_t i = 0; i < 2 * kRowLength; ++i) {
    a[7 + i / kRowLength].emplace_back(1 + i, i % 5 + 1);
    b.push_back({{i, i % 3 + 1}});
  }
  const Operands operands{MakeSparse(1 + 2 * kRowLength, a), MakeSparse(kCols, b)};
  SpGEMMOptions options{.alpha = 2, .policy = "blocked"};  // With alpha, a plan runs the kernel.
  const Oracle oracle(operands, options);
  for (const Backend backend : {Backend::kScalar, Backend::kAuto}) {
    options.backend = backend;
    EXPECT_TRUE(oracle.Matches(GetValueOrThrow(SpGEMM(operands, options)).matrix));
    const Plan plan = GetValueOrThrow(Plan::Analyze(operands, options));
    EXPECT_TRUE(oracle.Matches(GetValueOrThrow(plan.Multiply(operands)).matrix)) << "planned";
  }
}

TEST(SelectionTest, MostlyEmptyRowsAreNotPackedIntoPanels) {
  constexpr int32_t kRows = 20000;
  constexpr int32_t kStride = 50;
  std::mt19937 random(1);
  std::vector<Entries> rows(kRows);
  for (int32_t row = 0; row < kRows; row += kStride) {
    for (int i = 0; i < 6; ++i) rows[row].emplace_back(random() % (kRows / kStride) * kStride, 1);
  }
  const CsrMatrix a = MakeSparse(kRows, rows);
  EXPECT_NE(GetValueOrThrow(SpGEMM(a, a)).report.policy, "blocked");
}

TEST(MaskedKernelsTest, SearchLongRows) {
  constexpr int32_t kSize = 900;
  for (const int32_t hub : {0, kSize / 2, kSize - 1}) {
    const CsrMatrix graph = MakeHubGraph(kSize, hub, ValueType::kF32);
    const Operands operands{.a = graph, .b = graph, .mask = graph};
    const Semiring semiring = hub == 0           ? Semiring::kMinPlus
                              : hub == kSize / 2 ? Semiring::kPlusTimes
                                                 : Semiring::kPlusPair;
    const Oracle oracle(operands, {.semiring = semiring});
    for (SpGEMMOptions options : ListKernelOptions(true)) {
      if (options.policy != "masked" && options.policy != "inner") continue;
      options.semiring = semiring;
      EXPECT_TRUE(oracle.Matches(GetValueOrThrow(SpGEMM(operands, options)).matrix))
          << GetKernelName(options) << " with hub " << hub;
    }
    const Plan plan = GetValueOrThrow(Plan::Analyze(operands, {.semiring = semiring}));
    EXPECT_TRUE(oracle.Matches(GetValueOrThrow(plan.Multiply(operands)).matrix))
        << "plan with hub " << hub;
  }
}

// Only the masked kernels avoid the quadratic number of products through the hub.
TEST(SelectionTest, MaskedProductWithHubUsesOnlyMaskedKernels) {
  const CsrMatrix graph = MakeHubGraph(20000, 77, ValueType::kF64);
  for (const bool transpose_a : {false, true}) {
    for (const bool transpose_b : {false, true}) {
      const Report report = GetValueOrThrow(SpGEMM({.a = graph, .b = graph, .mask = graph},
                                                   {.transpose_a = transpose_a,
                                                    .transpose_b = transpose_b,
                                                    .baseline = Baseline::kNone}))
                                .report;
      for (const auto& kernel : report.kernels) {
        EXPECT_TRUE(kernel.policy == "masked" || kernel.policy == "inner") << kernel.policy;
      }
    }
  }
}

}  // namespace
}  // namespace sparsewire::testing
