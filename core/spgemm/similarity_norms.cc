// Implements the norms and the scaling of a similarity's operands.
#include "core/spgemm/similarity_norms.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/base/status.h"
#include "core/matrix/form_cache.h"
#include "core/ops/similarity.h"

namespace sparsewire {
namespace {

// A lower threshold drops too few entries to be worth applying in the kernels.
constexpr double kMinKernelSimilarity = 0.01;

// Scaled norms are in [kMinScaledNorm, 2·kMinScaledNorm), so unit vectors all keep their norm.
constexpr double kMinScaledNorm = 0.75;

enum class NormAxis : bool { kRows, kColumns };

// Calls `visit(index of the row or column, index of the entry, value)` for each entry.
template <typename Visit>
absl::Status ForEachVectorEntry(const CsrMatrix& matrix, NormAxis axis, CancellationPoller& poller,
                                const Visit& visit) {
  const int64_t* const offsets = matrix.row_offsets().data();
  const int32_t* const columns = matrix.columns().data();
  const auto visit_values = [&](const auto* values) {
    if (axis == NormAxis::kColumns) {
      return poller.ForEach(matrix.nnz(), [&](int64_t i) { visit(columns[i], i, values[i]); });
    }
    int64_t row = 0;
    return poller.ForEach(matrix.nnz(), [&](int64_t i) {
      while (offsets[row + 1] <= i) ++row;
      visit(row, i, values[i]);
    });
  };
  return matrix.type() == ValueType::kF32 ? visit_values(matrix.values().as<float>().data())
                                          : visit_values(matrix.values().as<double>().data());
}

// Returns the power of two that scales `magnitude` into [1, 2), limited to 2^±1000.
double GetInversePowerOfTwo(double magnitude) {
  constexpr int64_t kBias = 1023;
  const int64_t exponent = (std::bit_cast<int64_t>(magnitude) >> 52 & 2047) - kBias;
  return std::bit_cast<double>((kBias - std::clamp<int64_t>(exponent, -1000, 1000)) << 52);
}

absl::StatusOr<VectorNorms> ComputeNorms(const CsrMatrix& matrix, NormAxis axis, bool is_scaled,
                                         CancellationPoller& poller) {
  const int64_t count = axis == NormAxis::kRows ? matrix.rows() : matrix.cols();
  VectorNorms norms{Buffer<double>(is_scaled ? count : 0), Buffer<double>(count)};
  double* const scales = norms.scales.data();
  double* const squares = norms.squares.data();
  RETURN_IF_ERROR(poller.ForEach(count, [=](int64_t i) { squares[i] = 0; }));
  if (is_scaled) {
    // Scaling by the largest magnitude first keeps the squares in range.
    RETURN_IF_ERROR(ForEachVectorEntry(matrix, axis, poller, [=](int64_t i, int64_t, double value) {
      squares[i] = std::max(squares[i], std::abs(value));
    }));
    RETURN_IF_ERROR(poller.ForEach(
        count, [=](int64_t i) { scales[i] = GetInversePowerOfTwo(std::exchange(squares[i], 0)); }));
  }
  RETURN_IF_ERROR(ForEachVectorEntry(matrix, axis, poller, [=](int64_t i, int64_t, double value) {
    const double scaled = is_scaled ? value * scales[i] : value;
    squares[i] += scaled * scaled;
  }));
  RETURN_IF_ERROR(poller.ForEach(count, [&](int64_t i) {
    if (is_scaled) {
      const double norm = std::sqrt(squares[i]);
      const double factor = std::min(GetInversePowerOfTwo(norm / kMinScaledNorm), 1.0);
      scales[i] *= factor;
      squares[i] = std::isfinite(norm) ? squares[i] * factor * factor : std::nan("");
    }
    if (squares[i] > 0) norms.min_positive_square = std::min(norms.min_positive_square, squares[i]);
  }));
  return norms;
}

absl::StatusOr<CsrMatrix> ScaleVectors(const CsrMatrix& matrix, NormAxis axis,
                                       const VectorNorms& norms, CancellationPoller& poller) {
  ValueBuffer buffer(matrix.type(), matrix.nnz());
  const auto scale = [scales = norms.scales.data(),
                      values = buffer.mutable_view().data]<typename T>(int64_t i, int64_t entry,
                                                                       T value) {
    static_cast<T*>(values)[entry] = static_cast<T>(value * scales[i]);
  };
  RETURN_IF_ERROR(ForEachVectorEntry(matrix, axis, poller, scale));
  return matrix.WithValues(std::move(buffer));
}

}  // namespace

absl::StatusOr<SimilarityNorms> SimilarityNorms::Make(Operands& operands,
                                                      const SpGEMMOptions& options,
                                                      CancellationPoller& poller) {
  SimilarityNorms norms;
  if (options.similarity == Similarity::kNone) return norms;
  const bool is_cosine = options.similarity == Similarity::kCosine;
  CsrMatrix& a = operands.a;
  CsrMatrix& b = operands.b;
  ASSIGN_OR_RETURN(VectorNorms rows, ComputeNorms(a, NormAxis::kRows, is_cosine, poller));
  norms.rows = std::make_shared<const VectorNorms>(std::move(rows));
  // For a set measure, B is the form whose values are ones, so it shares no key with the cosine.
  const auto compute = [&] { return ComputeNorms(b, NormAxis::kColumns, is_cosine, poller); };
  ASSIGN_OR_RETURN(norms.columns,
                   FormCache::GetForm<VectorNorms>(b, {FormKind::kColumnNorms}, compute));
  if (is_cosine) {
    ASSIGN_OR_RETURN(a, ScaleVectors(a, NormAxis::kRows, *norms.rows, poller));
    const auto scale = [&] { return ScaleVectors(b, NormAxis::kColumns, *norms.columns, poller); };
    ASSIGN_OR_RETURN(b, FormCache::GetMatrix(b, {FormKind::kScaledColumns}, scale));
  }
  if (options.threshold < kMinKernelSimilarity) return norms;
  const auto thresholds = std::make_shared<Buffer<double>>(a.rows());
  RETURN_IF_ERROR(poller.ForEach(a.rows(), [&](int64_t row) {
    (*thresholds)[row] =
        GetMinInnerProduct(options.similarity, options.threshold, norms.rows->squares[row],
                           norms.columns->min_positive_square);
  }));
  norms.row_thresholds = thresholds;
  return norms;
}

int64_t SimilarityNorms::GetMaxBytes(const Shape& a, const Shape& b, Similarity similarity) {
  if (similarity == Similarity::kNone) return 0;
  const int64_t scaled_nnz = similarity == Similarity::kCosine ? a.nnz + b.nnz : 0;
  return (3 * a.rows + 2 * b.cols) * int64_t{sizeof(double)} + scaled_nnz * BytesPerValue(a.type);
}

}  // namespace sparsewire
