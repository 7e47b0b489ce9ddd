// Implements the generation of random SpGEMM test cases.
#include "tests/core/cases.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <initializer_list>
#include <ranges>
#include <tuple>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/dispatch/registry.h"
#include "core/matrix/convert.h"
#include "tests/support/kernel_options.h"
#include "tests/support/matrices.h"

namespace sparsewire::testing {
namespace {

class RandomSampler {
 public:
  explicit RandomSampler(std::mt19937& random) : random_(random) {}

  int32_t DrawBelow(size_t limit) { return static_cast<int32_t>(random_() % limit); }
  bool DrawOneIn(int count) { return DrawBelow(count) == 0; }

  template <typename T>
  T ChooseOne(std::initializer_list<T> choices) {
    return choices.begin()[DrawBelow(choices.size())];
  }

 private:
  std::mt19937& random_;
};

Operands DrawOperands(std::mt19937& random, int32_t size, const SpGEMMOptions& options) {
  using enum ValueType;
  RandomSampler sampler(random);
  const auto draw_dimension = [&] {
    return 1 + sampler.DrawBelow(sampler.DrawOneIn(8) ? 3 : size);
  };
  const auto draw_width = [&] {
    return sampler.DrawOneIn(8) ? sampler.ChooseOne({50000, 2000000000}) : draw_dimension();
  };
  // Half of the cases have only the types of the specialized kernels.
  const bool has_all_types = sampler.DrawOneIn(2);
  const auto draw_type = [&] {
    return has_all_types && !sampler.DrawOneIn(4)
               ? sampler.ChooseOne({kI32, kI64, kC64, kC128, kBool})
               : sampler.ChooseOne({kF32, kF64, kI8});
  };
  const ValueType default_type = draw_type();
  const auto draw = [&](int32_t rows, int32_t cols, bool transposed = false) {
    const ValueType type =
        sampler.DrawOneIn(5) ? (sampler.DrawOneIn(4) ? kPattern : draw_type()) : default_type;
    const int32_t max_row_length = sampler.ChooseOne({2, 8, size / 2});
    const CsrMatrix pattern = MakeMixedRows(random, transposed ? cols : rows,
                                            transposed ? rows : cols, max_row_length, kPattern);
    return WithRandomValues(random, pattern, type);
  };
  const bool triple = sampler.DrawOneIn(4);
  const int32_t rows = draw_dimension();
  const int32_t inner =
      options.transpose_b && !options.transpose_a ? draw_width() : draw_dimension();
  const int32_t middle = triple || options.transpose_b ? draw_dimension() : draw_width();
  const int32_t cols = triple ? draw_width() : middle;
  Operands operands{draw(rows, inner, options.transpose_a),
                    draw(inner, middle, options.transpose_b)};
  if (triple) operands.third = draw(middle, cols);
  if (sampler.DrawOneIn(2)) operands.mask = draw(rows, cols);
  if (sampler.DrawOneIn(4)) operands.addend = draw(rows, cols);
  return operands;
}

bool HasOperandOfType(const Operands& operands, std::initializer_list<ValueType> types) {
  const auto matches = [&](const std::optional<CsrMatrix>& matrix) {
    return matrix && std::ranges::contains(types, matrix->type());
  };
  return matches(operands.a) || matches(operands.b) || matches(operands.third) ||
         matches(operands.addend);
}

bool IsComplexCase(const Case& test_case) {
  return HasOperandOfType(test_case.operands, {ValueType::kC64, ValueType::kC128}) ||
         test_case.options.alpha_imag != 0 || test_case.options.beta_imag != 0;
}

void DrawEpilogue(RandomSampler& sampler, Case& test_case) {
  using enum Semiring;
  SpGEMMOptions& options = test_case.options;
  options.semiring = sampler.DrawOneIn(3)
                         ? static_cast<Semiring>(sampler.DrawBelow(Names<Semiring>::kNames.size()))
                         : sampler.ChooseOne({kPlusTimes, kPlusTimes, kPlusPair, kOrAnd, kMinPlus});
  if (IsComplexCase(test_case) && !GetTraits(options.semiring).zero_is_identity) {
    options.semiring = kPlusTimes;
  }
  options.conjugate_a = sampler.DrawOneIn(3);
  options.conjugate_b = sampler.DrawOneIn(3);
  if (GetTraits(options.semiring).add_is_plus) {
    if (sampler.DrawOneIn(4)) options.alpha = sampler.ChooseOne({-2, 0, 3});
    if (sampler.DrawOneIn(16)) options.alpha_imag = 2;
    if (test_case.operands.addend) options.beta = sampler.ChooseOne({1, -1, 0, 2});
    if (test_case.operands.addend && sampler.DrawOneIn(8)) options.beta_imag = -1;
  }
  options.complement_mask = test_case.operands.mask && sampler.DrawOneIn(3);
  if (sampler.DrawOneIn(3)) {
    options.triangle = static_cast<Triangle>(sampler.DrawBelow(Names<Triangle>::kNames.size()));
    options.drop_diagonal = sampler.DrawOneIn(2);
    if (options.DropsDiagonals()) options.diagonal_offset = sampler.ChooseOne({0, 0, -3, 7, 40000});
  }
  if (sampler.DrawOneIn(2)) return;
  options.threshold = sampler.ChooseOne({0.0, 0.0, 0.0, 1.0, 4.5});
  options.drop_zeros = sampler.DrawOneIn(4);
  if (!IsComplexCase(test_case)) options.top_k = sampler.ChooseOne({0, 0, 0, 1, 3, 10, 40});
  options.smallest = options.top_k > 0 && sampler.DrawOneIn(3);
  options.sum = sampler.DrawOneIn(3);
}

// Sets a similarity, and resets the options that it excludes.
void DrawSimilarity(RandomSampler& sampler, Case& test_case) {
  using enum Similarity;
  SpGEMMOptions& options = test_case.options;
  test_case.operands.addend.reset();
  options.semiring = Semiring::kPlusTimes;
  options.alpha = options.beta = 1;
  options.alpha_imag = options.beta_imag = 0;
  options.similarity = sampler.DrawOneIn(2) && !IsComplexCase(test_case)
                           ? kCosine
                           : sampler.ChooseOne({kJaccard, kDice});
  options.threshold = sampler.ChooseOne({0.0, 0.0, 0.125, 0.5, 1.0});
}

void DrawKernel(RandomSampler& sampler, Case& test_case) {
  SpGEMMOptions& options = test_case.options;
  const KernelDescriptor& choice = GetSpGEMMKernels()[sampler.DrawBelow(GetSpGEMMKernels().size())];
  using enum ValueType;
  const Operands& operands = test_case.operands;
  // A plan cannot prove that these integers are small.
  const bool has_wide_integers =
      HasOperandOfType(operands, {kI32, kI64}) ||
      (HasOperandOfType(operands, {kBool}) && HasOperandOfType(operands, {kI8}));
  const SemiringTraits semiring = GetTraits(options.semiring);
  const bool is_supported =
      !has_wide_integers && !IsComplexCase(test_case) &&
      kernels::HasSpecializedKernels(kF64, semiring.kernel_semiring) &&
      !(choice.Requires(kernels::kMask) && (!test_case.operands.mask || options.complement_mask)) &&
      !(choice.Requires(kernels::kFinitePlusTimes) && !semiring.zero_is_identity);
  if (!sampler.DrawOneIn(4)) options.backend = choice.backend;
  if (is_supported && !sampler.DrawOneIn(4)) options.policy = choice.kernel->policy;
  if (sampler.DrawOneIn(8)) options.policy = kernels::kGeneralPolicy;
  const int tile_width = sampler.ChooseOne({0, 1, 100});
  if (options.UsesTileWidth()) options.tile_width = tile_width;
  options.threads = sampler.ChooseOne({0, 1, 2, 3});
}

}  // namespace

bool Case::IsPlannable() const {
  return options.threshold == 0 && !options.drop_zeros && options.top_k == 0 && !options.sum &&
         options.similarity == Similarity::kNone;
}

std::string Case::Describe() const {
  const auto describe_operand = [](const char* name, const std::optional<CsrMatrix>& matrix) {
    if (!matrix) return std::string();
    return absl::StrCat(name, " ", matrix->rows(), "×", matrix->cols(), " ", Name(matrix->type()),
                        ", ");
  };
  return absl::StrCat(
      describe_operand(options.transpose_a ? "transposed A" : "A", operands.a),
      describe_operand(options.transpose_b ? "transposed B" : "B", operands.b),
      describe_operand("third", operands.third),
      describe_operand(options.complement_mask ? "complemented mask" : "mask", operands.mask),
      describe_operand("addend", operands.addend), Name(options.semiring), ", similarity ",
      Name(options.similarity), ", alpha ", options.alpha, "+", options.alpha_imag, "j, beta ",
      options.beta, "+", options.beta_imag, "j", options.conjugate_a ? ", conjugate A" : "",
      options.conjugate_b ? ", conjugate B" : "", ", threshold ", options.threshold,
      options.drop_zeros ? ", no zeros" : "", ", top ", options.top_k,
      options.smallest ? " smallest" : "", ", triangle ", Name(options.triangle),
      options.drop_diagonal ? ", no diagonal" : "", ", diagonal offset ", options.diagonal_offset,
      options.sum ? ", sum, " : ", ", GetKernelName(options), ", tile width ", options.tile_width,
      ", threads ", options.threads);
}

Case DrawCase(std::mt19937& random, int32_t size) {
  RandomSampler sampler(random);
  Case test_case{
      .options = {.transpose_a = sampler.DrawOneIn(4), .transpose_b = sampler.DrawOneIn(4)}};
  test_case.operands = DrawOperands(random, size, test_case.options);
  DrawEpilogue(sampler, test_case);
  if (!test_case.operands.third && sampler.DrawOneIn(5)) DrawSimilarity(sampler, test_case);
  DrawKernel(sampler, test_case);
  return test_case;
}

CsrMatrix WithRandomValues(std::mt19937& random, const CsrMatrix& matrix, ValueType type,
                           bool exact) {
  RandomSampler sampler(random);
  ValueBuffer values(type, matrix.nnz());
  WithType(type, [&]<typename T>(T) {
    const auto draw_real = [&] {
      const bool is_integer = exact || std::is_integral_v<T>;
      const double value =
          is_integer ? sampler.DrawBelow(7) - 3 : sampler.DrawBelow(2001) / 333.0 - 3;
      return static_cast<RealOf<T>>(type == ValueType::kBool ? value > -2 : value);
    };
    for (T& value : values.mutable_view().as<T>()) {
      value = draw_real();
      if constexpr (kIsComplex<T>) value.imag(draw_real());
    }
  });
  return GetValueOrThrow(matrix.WithValues(std::move(values)));
}

Operands WithNewValues(std::mt19937& random, const Operands& operands, bool exact) {
  const auto replace_values = [&](CsrMatrix& matrix) {
    matrix = WithRandomValues(random, matrix, matrix.type(), exact);
  };
  Operands updated = operands;
  replace_values(updated.a);
  replace_values(updated.b);
  if (updated.third) replace_values(*updated.third);
  if (updated.addend) replace_values(*updated.addend);
  return updated;
}

CsrMatrix SortRows(const UnsortedProduct& product) {
  const CsrMatrix sorted = GetValueOrThrow(CsrMatrix::Copy(product.arrays.view()));
  EXPECT_EQ(sorted.shape(), product.arrays.view().shape());
  if (product.index_order == IndexOrder::kSorted) {
    EXPECT_TRUE(std::ranges::equal(sorted.columns(), product.arrays.columns));
  }
  return sorted;
}

bool IsSortedByValue(const CsrView& view, bool smallest) {
  ValueBuffer buffer(ValueType::kF64, view.values.size);
  ConvertValues(view.values, buffer.mutable_view());
  const auto get_rank = [&, values = buffer.view().as<double>()](int64_t i) {
    const bool is_nan = std::isnan(values[i]);
    return std::tuple(is_nan, is_nan ? 0 : (smallest ? 1 : -1) * values[i], view.columns[i]);
  };
  return std::ranges::all_of(std::views::iota(int64_t{0}, view.rows), [&](int64_t row) {
    return std::ranges::is_sorted(
        std::views::iota(view.row_offsets[row], view.row_offsets[row + 1]), {}, get_rank);
  });
}

absl::StatusOr<CsrMatrix> CollectStream(ProductStream& stream) {
  std::vector<int64_t> offsets = {0};
  std::vector<int32_t> columns;
  std::vector<std::byte> values;
  for (;;) {
    ASSIGN_OR_RETURN(const std::optional<RowBlock> block, stream.Next());
    if (!block) break;
    offsets.insert(offsets.end(), block->row_ends.begin(), block->row_ends.end());
    columns.insert(columns.end(), block->columns.begin(), block->columns.end());
    const auto* bytes = static_cast<const std::byte*>(block->values.data);
    values.insert(values.end(), bytes, bytes + block->values.bytes());
  }
  const Shape shape = stream.shape();
  return CsrMatrix::Copy(
      {shape.rows, shape.cols, offsets, columns, {shape.type, values.data(), shape.nnz}});
}

}  // namespace sparsewire::testing
