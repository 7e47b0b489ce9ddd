// Compares random combinations of options, kernels and client methods with the oracle.
#include <array>
#include <random>

#include "absl/strings/str_cat.h"
#include "tests/service/fixture.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"

namespace sparsewire::testing {
namespace {

// With this many rows, `row_offsets` alone exceeds one message, so the operands are streamed.
constexpr int32_t kManyRows = 33'000;

class CombinationsTest : public ::testing::Test {
 protected:
  int32_t DrawBelow(size_t limit) { return static_cast<int32_t>(random_() % limit); }
  bool DrawOneIn(int n) { return DrawBelow(n) == 0; }

  SpGEMMOptions DrawOptions() {
    SpGEMMOptions options{
        .transpose_a = DrawOneIn(3), .transpose_b = DrawOneIn(3), .threads = DrawBelow(3)};
    if (DrawOneIn(3)) {
      options.semiring = static_cast<Semiring>(DrawBelow(Names<Semiring>::kNames.size()));
    }
    if (DrawOneIn(3)) options.conjugate_a = true;
    if (DrawOneIn(12)) options.alpha_imag = 1;
    if (DrawOneIn(5)) options.alpha = -2;
    if (DrawOneIn(8)) options.threshold = 4;
    if (DrawOneIn(8)) options.drop_zeros = true;
    if (DrawOneIn(6)) options.top_k = 1 + DrawBelow(5);
    if (options.top_k > 0) options.smallest = DrawOneIn(2);
    if (DrawOneIn(5)) options.triangle = static_cast<Triangle>(DrawBelow(5));
    if (DrawOneIn(8)) options.drop_diagonal = true;
    if (options.DropsDiagonals()) options.diagonal_offset = DrawBelow(5) - 2;
    if (DrawOneIn(8)) options.similarity = static_cast<Similarity>(1 + DrawBelow(3));
    if (DrawOneIn(10)) options.sum = true;
    if (DrawOneIn(2)) {
      const KernelInfo& kernel = kernels_[DrawBelow(kernels_.size())];
      options.backend = kernel.backend;
      options.policy = kernel.policy;
    }
    return options;
  }

  Operands DrawOperands(SpGEMMOptions& options) {
    const auto type =
        static_cast<ValueType>(DrawBelow(DrawOneIn(2) ? 3 : Names<ValueType>::kNames.size()));
    const auto draw = [&](int32_t rows, int32_t cols, bool transposed = false) {
      const bool is_boolean = type == ValueType::kBool;
      const CsrMatrix matrix =
          GetValueOrThrow(MakeMixedRows(random_, rows, cols, rows == kManyRows ? 2 : 20,
                                        is_boolean ? ValueType::kPattern : type)
                              .As(type));
      const CsrMatrix oriented = transposed ? GetValueOrThrow(matrix.Transposed()) : matrix;
      return DrawOneIn(6) ? oriented.Pattern() : oriented;
    };
    const int32_t rows = DrawOneIn(60) ? kManyRows : 1 + DrawBelow(40);
    const int32_t inner = 1 + DrawBelow(rows == kManyRows ? 3 : 40);
    int32_t cols = 1 + DrawBelow(rows == kManyRows ? 3 : 200);
    Operands operands{draw(rows, inner, options.transpose_a),
                      draw(inner, cols, options.transpose_b)};
    if (DrawOneIn(5)) {
      const int32_t third_rows = std::exchange(cols, 1 + DrawBelow(10));
      operands.third = draw(third_rows, cols);
    }
    if (DrawOneIn(3)) {
      operands.mask = draw(rows, cols);
      options.complement_mask = DrawOneIn(3);
    }
    if (DrawOneIn(5)) {
      operands.addend = draw(rows, cols);
      options.beta = 3;
    }
    return operands;
  }

  RemoteOperands StoreRandomSubset(const Operands& operands) {
    RemoteOperands remote = ToRemote(operands);
    const auto store = [&](Operand& operand) {
      if (DrawOneIn(3)) operand = GetValueOrThrow(client_.Store(std::get<CsrMatrix>(operand)));
    };
    store(remote.a);
    store(remote.b);
    for (auto* other : {&remote.third, &remote.mask, &remote.addend}) {
      if (*other) store(**other);
    }
    return remote;
  }

  absl::StatusOr<CsrMatrix> Multiply(const Operands& operands, const SpGEMMOptions& options,
                                     bool use_plan) {
    const auto fetch_result = [](const absl::StatusOr<StoredProduct>& product) {
      return product.ok() ? product->matrix.Fetch() : product.status();
    };
    const auto get_result = [](const absl::StatusOr<Product>& product) {
      return product.ok() ? absl::StatusOr<CsrMatrix>(product->matrix) : product.status();
    };
    const bool store_result = DrawOneIn(4);
    if (!use_plan) {
      return store_result
                 ? fetch_result(client_.SpGEMMAndStore(StoreRandomSubset(operands), options))
                 : get_result(client_.SpGEMM(StoreRandomSubset(operands), options));
    }
    const absl::StatusOr<RemotePlan> plan = client_.Analyze(StoreRandomSubset(operands), options);
    if (!plan.ok()) return plan.status();
    return store_result ? fetch_result(plan->MultiplyAndStore(StoreRandomSubset(operands)))
                        : get_result(plan->Multiply(StoreRandomSubset(operands)));
  }

  std::mt19937 random_{1};
  const Client& client_ = GetSharedService().client;
  const std::vector<KernelInfo> kernels_ = GetValueOrThrow(client_.Info()).machine.kernels;
};

TEST_F(CombinationsTest, EachMatchesTheOracleOrFailsLikeTheLibrary) {
  constexpr int kIterationCount = 400;
  int success_count = 0;
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    SpGEMMOptions options = DrawOptions();
    const Operands operands = DrawOperands(options);
    const bool use_plan = DrawOneIn(4);
    SCOPED_TRACE(absl::StrCat("iteration ", iteration, ": ", GetKernelName(options)));
    const absl::StatusOr<CsrMatrix> result = Multiply(operands, options, use_plan);
    if (result.ok()) {
      ASSERT_TRUE(IsProduct(*result, operands, options));
      ++success_count;
      if (iteration % 4 != 0) continue;
      EXPECT_EQ(GetValueOrThrow(client_.Estimate(StoreRandomSubset(operands), options)).result,
                result->shape());
    } else {
      options.backend = Backend::kAuto;  // This machine may lack the server's.
      ASSERT_EQ(result.status(), use_plan ? Plan::Analyze(operands, options).status()
                                          : SpGEMM(operands, options).status());
    }
  }
  EXPECT_GT(success_count, kIterationCount / 2);
  EXPECT_EQ(GetSharedService().reserved_bytes(), 0);
}

}  // namespace
}  // namespace sparsewire::testing
