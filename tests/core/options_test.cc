// Tests that every entry point obeys each field of SpGEMMOptions, or rejects it by name.
#include <gtest/gtest.h>

#include <array>
#include <functional>
#include <string>
#include <vector>

#include "core/runtime/system_limits.h"
#include "sparsewire/generate.h"
#include "sparsewire/plan.h"
#include "tests/core/cases.h"
#include "tests/support/executors.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"
#include "tests/support/oracle.h"
#include "tests/support/status_matchers.h"

namespace sparsewire::testing {
namespace {

using enum absl::StatusCode;

absl::StatusOr<Product> RunSpGEMM(const Operands& operands, const SpGEMMOptions& options,
                                  const Context& context) {
  return SpGEMM(operands, options, context);
}

absl::StatusOr<Product> RunStream(const Operands& operands, const SpGEMMOptions& options,
                                  const Context& context) {
  const auto stream = ProductStream::Open(operands, options, context);
  if (!stream.ok()) return stream.status();
  return Product{GetValueOrThrow(CollectStream(**stream)), (*stream)->report()};
}

// Analyzes other values than those that it multiplies, so that stale values are detected.
absl::StatusOr<Product> RunPlan(const Operands& operands, const SpGEMMOptions& options,
                                const Context& context) {
  std::mt19937 random(7);
  const auto plan = Plan::Analyze(WithNewValues(random, operands, true), options, context);
  if (!plan.ok()) return plan.status();
  return plan->Multiply(operands, context);
}

absl::StatusOr<Product> RunUnsorted(const Operands& operands, const SpGEMMOptions& options,
                                    const Context& context) {
  const auto product = SpGEMMUnsorted(operands, options, context);
  if (!product.ok()) return product.status();
  EXPECT_TRUE(!options.sort_by_value || IsSortedByValue(product->arrays.view(), options.smallest));
  return Product{SortRows(*product), product->report};
}

constexpr std::array kEntryPoints = {RunSpGEMM, RunStream, RunPlan, RunUnsorted};

// Sets one option or optional operand to a value other than its default.
struct Setting {
  std::string name;
  std::function<void(Case&)> apply;
};

std::vector<Setting> ListSettings() {
  // Fails to compile when SpGEMMOptions gains a field, which then needs a setting below.
  [[maybe_unused]] const auto [f1, f2, f3, f4, f5, f6, f7, f8, f9, f10, f11, f12, f13, f14, f15,
                               f16, f17, f18, f19, f20, f21, f22, f23, f24, f25] = SpGEMMOptions();
  std::vector<Setting> settings = {
      {"third", [](Case& c) { c.operands.third = c.operands.b; }},
      {"mask", [](Case& c) { c.operands.mask = c.operands.a; }},
      {"addend", [](Case& c) { c.operands.addend = c.operands.b; }},
      {"transpose_a", [](Case& c) { c.options.transpose_a = true; }},
      {"transpose_b", [](Case& c) { c.options.transpose_b = true; }},
      {"conjugate_a", [](Case& c) { c.options.conjugate_a = true; }},
      {"conjugate_b", [](Case& c) { c.options.conjugate_b = true; }},
      {"alpha_imag", [](Case& c) { c.options.alpha_imag = 1; }},
      {"beta_imag", [](Case& c) { c.options.beta_imag = 1; }},
      {"complement_mask", [](Case& c) { c.options.complement_mask = true; }},
      {"alpha", [](Case& c) { c.options.alpha = -2; }},
      {"beta", [](Case& c) { c.options.beta = 3; }},
      {"triangle", [](Case& c) { c.options.triangle = Triangle::kStrictUpper; }},
      {"drop_diagonal", [](Case& c) { c.options.drop_diagonal = true; }},
      {"diagonal_offset", [](Case& c) { c.options.diagonal_offset = -2; }},
      {"threshold", [](Case& c) { c.options.threshold = 2; }},
      {"drop_zeros", [](Case& c) { c.options.drop_zeros = true; }},
      {"top_k", [](Case& c) { c.options.top_k = 2; }},
      {"smallest", [](Case& c) { c.options.smallest = true; }},
      {"sort_by_value", [](Case& c) { c.options.sort_by_value = true; }},
      {"sum", [](Case& c) { c.options.sum = true; }},
      {"backend", [](Case& c) { c.options.backend = Backend::kScalar; }},
      {"tile_width", [](Case& c) { c.options.tile_width = 3; }},
      {"threads", [](Case& c) { c.options.threads = 1; }},
      {"baseline", [](Case& c) { c.options.baseline = Baseline::kFull; }}};
  for (const Semiring semiring :
       {Semiring::kPlusPair, Semiring::kOrAnd, Semiring::kMinPlus, Semiring::kMaxMin}) {
    settings.push_back({"semiring", [=](Case& c) { c.options.semiring = semiring; }});
  }
  for (const Similarity similarity : {Similarity::kJaccard, Similarity::kCosine}) {
    settings.push_back({"similarity", [=](Case& c) { c.options.similarity = similarity; }});
  }
  for (const SpGEMMOptions& kernel : ListKernelOptions(true)) {
    if (kernel.backend != Backend::kScalar) continue;
    settings.push_back({"policy", [=](Case& c) { c.options.policy = kernel.policy; }});
  }
  return settings;
}

// Checks the options whose effect is in the report, not in the result.
void ExpectReportObeysOptions(const Report& report, const Case& test_case) {
  const SpGEMMOptions& options = test_case.options;
  EXPECT_EQ(report.speedup.has_value(), options.baseline == Baseline::kFull);
  for (const KernelShare& kernel : report.kernels) {
    EXPECT_TRUE(options.backend == Backend::kAuto || kernel.backend == options.backend);
    EXPECT_TRUE(options.policy == "auto" || kernel.policy == options.policy) << report.reason;
  }
}

TEST(OptionsTest, EveryPairOfOptionsIsObeyedOrRejectedByName) {
  const Operands operands{MakeRandomMatrix(8, 8, 3, ValueType::kF64, 1),
                          MakeRandomMatrix(8, 8, 3, ValueType::kF64, 2)};
  const std::vector<Setting> settings = ListSettings();
  for (size_t i = 0; i < settings.size(); ++i) {
    for (size_t j = i; j < settings.size(); ++j) {
      Case test_case{operands};
      settings[i].apply(test_case);
      settings[j].apply(test_case);
      SCOPED_TRACE(test_case.Describe());
      const Oracle oracle(test_case.operands, test_case.options);
      for (const auto run : kEntryPoints) {
        const auto product = run(test_case.operands, test_case.options, {});
        if (product.ok()) {
          EXPECT_TRUE(oracle.Matches(product->matrix));
          ExpectReportObeysOptions(product->report, test_case);
        } else {
          EXPECT_TRUE(HasStatus(product, kInvalidArgument, settings[i].name) ||
                      HasStatus(product, kInvalidArgument, settings[j].name))
              << product.status();
        }
      }
      const auto run = test_case.options.sort_by_value ? RunUnsorted : RunSpGEMM;
      const auto product = run(test_case.operands, test_case.options, {});
      const auto size = Estimate(test_case.operands, test_case.options);
      ASSERT_EQ(size.status(), product.status());
      if (size.ok()) {
        EXPECT_EQ(size->result, product->matrix.shape());
      }
    }
  }
}

TEST(OptionsTest, OptionsThatCouldHaveNoEffectAreRejected) {
  const Operands operands{MakeIdentity(2), MakeIdentity(2)};
  for (const auto run : kEntryPoints) {
    EXPECT_TRUE(HasStatus(run(operands, {.beta = 0}, {}), kInvalidArgument, "beta"));
    EXPECT_TRUE(HasStatus(run(operands, {.complement_mask = true}, {}), kInvalidArgument,
                          "complement_mask"));
    EXPECT_TRUE(HasStatus(run(operands, {.policy = "expand", .tile_width = 8}, {}),
                          kInvalidArgument, "tile_width is 8", "expand"));
  }
}

TEST(OptionsTest, PolicyThatRequiresTheTransposeOfBRunsInAPlan) {
  const CsrMatrix a = MakeRandomMatrix(20, 20, 5);
  // With alpha, the plan has no index maps, so the kernel reads the new values of Bᵀ.
  const Case test_case{{.a = a, .b = a, .mask = a}, {.alpha = 2, .policy = "inner"}};
  const Product product = GetValueOrThrow(RunPlan(test_case.operands, test_case.options, {}));
  EXPECT_TRUE(IsProduct(product.matrix, test_case.operands, test_case.options));
  ExpectReportObeysOptions(product.report, test_case);
}

TEST(OptionsTest, ExplicitThreadsOverrideTheDefaultCount) {
  ThreadExecutor executor(/*threads=*/2, /*max_threads=*/4);
  const CsrMatrix graph = GetValueOrThrow(Generate(Rmat{.scale = 10, .edge_factor = 8}));
  for (const auto run : kEntryPoints) {
    for (const auto& [threads, expected] : {std::pair{0, 2}, {1, 1}, {3, 3}, {9, 4}}) {
      const auto product = run({graph, graph}, {.threads = threads}, {.executor = &executor});
      EXPECT_EQ(GetValueOrThrow(product).report.threads, expected);
    }
  }
}

TEST(OptionsTest, DefaultThreadCountFollowsOmpNumThreads) {
  EXPECT_EQ(GetDefaultThreadCount(8, "2"), 2);
  EXPECT_EQ(GetDefaultThreadCount(8, " 3 ,2"), 3);
  EXPECT_EQ(GetDefaultThreadCount(8, nullptr), 8);
  for (const char* value : {"64", "", "0", "-1", "many"}) {
    EXPECT_EQ(GetDefaultThreadCount(8, value), 8) << value;
  }
}

}  // namespace
}  // namespace sparsewire::testing
