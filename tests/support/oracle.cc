// Implements the reference SpGEMM.
#include "tests/support/oracle.h"

#include <algorithm>
#include <cmath>
#include <compare>
#include <limits>
#include <map>
#include <numeric>
#include <string_view>
#include <tuple>
#include <utility>

namespace sparsewire::testing {
namespace {

using Number = std::complex<double>;

struct Entry {
  Number value = 0;
  double magnitude = 0;  // Σ|a||b|.
  int terms = 1;
};

using Row = std::map<int64_t, Entry>;
using Matrix = std::map<int64_t, Row>;

Matrix ToMap(const CsrMatrix& matrix, bool transposed, Semiring semiring, bool conjugated = false) {
  const bool ones = matrix.type() == ValueType::kPattern || semiring == Semiring::kPlusPair;
  const std::vector<Number> values =
      ones ? std::vector<Number>(matrix.nnz(), 1) : GetValuesAsComplex(matrix);
  Matrix result;
  for (int64_t row = 0; row < matrix.rows(); ++row) {
    for (int64_t i = matrix.row_offsets()[row]; i < matrix.row_offsets()[row + 1]; ++i) {
      const int64_t column = matrix.columns()[i];
      (transposed ? result[column][row] : result[row][column]) =
          Entry{conjugated ? std::conj(values[i]) : values[i], std::abs(values[i])};
    }
  }
  return result;
}

// Real numbers are multiplied as such, so that an infinity does not produce an imaginary NaN.
Number MultiplyNumbers(Number x, Number y) {
  return x.imag() == 0 && y.imag() == 0 ? x.real() * y.real() : x * y;
}

Entry MultiplyEntries(const Entry& a, const Entry& b, Semiring semiring) {
  using enum Semiring;
  switch (semiring) {
    case kPlusTimes:
    case kPlusPair:  // ToMap() has replaced the values by ones.
    case kMinTimes:
    case kMaxTimes:
      return {MultiplyNumbers(a.value, b.value), a.magnitude * b.magnitude, a.terms + b.terms};
    case kOrAnd:
      return {a.value != 0.0 && b.value != 0.0 ? 1.0 : 0.0};
    case kMinPlus:
    case kMaxPlus:
      return {a.value + b.value, a.magnitude + b.magnitude, 2};
    case kMaxMin:
      return {std::fmin(a.value.real(), b.value.real())};
    case kMinMax:
      return {std::fmax(a.value.real(), b.value.real())};
    case kPlusFirst:
    case kMinFirst:
      return a;
    case kPlusSecond:
    case kMinSecond:
      return b;
  }
  std::unreachable();
}

Number AddValues(Number x, Number y, Semiring semiring) {
  const std::string_view name = Name(semiring);
  if (name.starts_with("plus")) return x + y;
  return name.starts_with("min") ? std::fmin(x.real(), y.real()) : std::fmax(x.real(), y.real());
}

void AccumulateTerm(Row& row, int64_t column, const Entry& term, Semiring semiring) {
  const auto [position, is_new] = row.emplace(column, term);
  if (is_new) return;
  Entry& sum = position->second;
  sum.value = AddValues(sum.value, term.value, semiring);
  sum.magnitude += term.magnitude;
  sum.terms += term.terms;
}

Matrix Multiply(const Matrix& a, const Matrix& b, Semiring semiring) {
  Matrix c;
  for (const auto& [i, a_row] : a) {
    Row& c_row = c[i];
    for (const auto& [k, a_entry] : a_row) {
      if (!b.contains(k)) continue;
      for (const auto& [j, b_entry] : b.at(k)) {
        AccumulateTerm(c_row, j, MultiplyEntries(a_entry, b_entry, semiring), semiring);
      }
    }
  }
  return c;
}

// Replaces the inner products in `c` by the similarities of the rows of `a` and the columns of `b`.
void ApplySimilarity(Similarity similarity, ValueType type, const Matrix& a, const Matrix& b,
                     Matrix& c) {
  std::map<int64_t, double> row_squares;
  std::map<int64_t, double> column_squares;
  for (const auto& [i, row] : a) {
    for (const auto& [k, entry] : row) row_squares[i] += std::norm(entry.value);
  }
  for (const auto& [k, row] : b) {
    for (const auto& [j, entry] : row) column_squares[j] += std::norm(entry.value);
  }
  for (auto& [i, row] : c) {
    for (auto& [j, entry] : row) {
      const double size_sum = row_squares[i] + column_squares[j];
      const double divisor = similarity == Similarity::kJaccard ? size_sum - entry.value.real()
                             : similarity == Similarity::kDice
                                 ? size_sum / 2
                                 : std::sqrt(row_squares[i] * column_squares[j]);
      if (divisor == 0) continue;  // A zero vector has the cosine 0.
      const double value = entry.value.real() / divisor;
      entry.value = type == ValueType::kF32 ? static_cast<float>(value) : value;
      entry.magnitude /= divisor;
    }
  }
}

void KeepTopK(int64_t k, bool smallest, Row& row) {
  std::vector<std::tuple<bool, double, int64_t>> ranked;
  for (const auto& [column, entry] : row) {
    const bool nan = std::isnan(entry.value.real());
    ranked.emplace_back(nan, nan ? 0 : (smallest ? 1 : -1) * entry.value.real(), column);
  }
  std::ranges::sort(ranked);
  for (size_t i = k; i < ranked.size(); ++i) row.erase(std::get<2>(ranked[i]));
}

bool IsPositionKept(const SpGEMMOptions& options, int64_t row_index, int64_t column) {
  const std::strong_ordering side = column - row_index <=> options.diagonal_offset;
  if (options.drop_diagonal && std::is_eq(side)) return false;
  switch (options.triangle) {
    case Triangle::kFull:
      return true;
    case Triangle::kUpper:
      return std::is_gteq(side);
    case Triangle::kLower:
      return std::is_lteq(side);
    case Triangle::kStrictUpper:
      return std::is_gt(side);
    case Triangle::kStrictLower:
      return std::is_lt(side);
  }
  std::unreachable();
}

void ApplyEpilogue(const SpGEMMOptions& options, int64_t row_index, const Row* mask,
                   const Row& addend, Row& row) {
  if (mask != nullptr) {
    std::erase_if(row, [&](const auto& entry) {
      return mask->contains(entry.first) == options.complement_mask;
    });
  }
  const auto scale_entry = [](Number scale, const Entry& entry) {
    return MultiplyEntries({scale, std::abs(scale)}, entry, Semiring::kPlusTimes);
  };
  for (auto& [column, entry] : row) entry = scale_entry({options.alpha, options.alpha_imag}, entry);
  for (const auto& [column, entry] : addend) {
    const Entry term = options.semiring == Semiring::kOrAnd
                           ? MultiplyEntries(entry, entry, Semiring::kOrAnd)
                           : scale_entry({options.beta, options.beta_imag}, entry);
    AccumulateTerm(row, column, term, options.semiring);
  }
  std::erase_if(row, [&](const auto& entry) {
    const Number value = entry.second.value;
    return (options.threshold > 0 && !(std::abs(value) >= options.threshold)) ||
           (options.drop_zeros && value == 0.0);
  });
  std::erase_if(
      row, [&](const auto& entry) { return !IsPositionKept(options, row_index, entry.first); });
  if (options.top_k > 0) KeepTopK(options.top_k, options.smallest, row);
}

ValueType GetResultType(const Operands& operands, const SpGEMMOptions& options) {
  using enum ValueType;
  const auto has_type = [&](ValueType type) {
    return operands.a.type() == type || operands.b.type() == type ||
           (operands.third && operands.third->type() == type) ||
           (operands.addend && operands.addend->type() == type);
  };
  const bool has_wide_integers = has_type(kI32) || has_type(kI64);
  const bool needs_doubles = has_type(kF64) || has_type(kC128) || has_wide_integers;
  const bool has_floats = has_type(kF32) || has_type(kC64);
  if (options.similarity != Similarity::kNone) {
    return has_type(kF32) && !has_type(kC64) && !needs_doubles ? kF32 : kF64;
  }
  const bool has_only_bytes = has_type(kI8) && !has_type(kBool) && !has_floats && !needs_doubles;
  if (has_type(kC64) || has_type(kC128) || options.alpha_imag != 0 || options.beta_imag != 0) {
    const bool is_single = has_floats || has_type(kI8) != has_type(kBool);
    return is_single && !needs_doubles && options.semiring != Semiring::kPlusPair ? kC64 : kC128;
  }
  if (has_type(kF64) || has_floats) return needs_doubles ? kF64 : kF32;
  if (has_only_bytes) return kI32;
  if (has_wide_integers || has_type(kI8)) return kI64;
  if (has_type(kBool)) return options.semiring == Semiring::kOrAnd ? kBool : kI64;
  return kF64;
}

ValueType GetSumType(ValueType type) {
  using enum ValueType;
  if (type == kC64 || type == kC128) return kC128;
  return type == kI64 || type == kBool ? kI64 : kF64;
}

double GetEpsilon(ValueType type) {
  return WithType(type, []<typename T>(T) {
    return (kIsComplex<T> ? 2.0 : 1.0) * std::numeric_limits<RealOf<T>>::epsilon();
  });
}

}  // namespace

std::vector<Number> GetValuesAsComplex(const CsrMatrix& matrix) {
  return WithType(matrix.type(), [&]<typename T>(T) {
    const auto values = matrix.values().as<T>();
    return std::vector<Number>(values.begin(), values.end());
  });
}

std::vector<double> GetValuesAsDouble(const CsrMatrix& matrix) {
  std::vector<double> values;
  for (const Number value : GetValuesAsComplex(matrix)) values.push_back(value.real());
  return values;
}

Oracle::Oracle(const Operands& operands, const SpGEMMOptions& options)
    : shape_{options.transpose_a ? operands.a.cols() : operands.a.rows(),
             options.transpose_b ? operands.b.rows() : operands.b.cols(), 0,
             GetResultType(operands, options)} {
  const bool has_similarity = options.similarity != Similarity::kNone;
  const Semiring semiring = has_similarity && options.similarity != Similarity::kCosine
                                ? Semiring::kPlusPair
                                : options.semiring;
  Matrix a = ToMap(operands.a, options.transpose_a, semiring, options.conjugate_a);
  Matrix b = ToMap(operands.b, options.transpose_b, semiring, options.conjugate_b);
  if (operands.third) {
    Matrix third = ToMap(*operands.third, false, semiring);
    shape_.cols = operands.third->cols();
    // The product of these semirings depends on the grouping.
    if (semiring == Semiring::kMinTimes || semiring == Semiring::kMaxTimes ||
        semiring == Semiring::kPlusSecond) {
      b = Multiply(b, third, semiring);
    } else {
      a = Multiply(a, std::exchange(b, std::move(third)), semiring);
    }
  }
  Matrix c = Multiply(a, b, semiring);
  if (has_similarity) ApplySimilarity(options.similarity, shape_.type, a, b, c);
  Matrix mask = ToMap(operands.mask.value_or(CsrMatrix()), false, Semiring::kPlusPair);
  Matrix addend = ToMap(operands.addend.value_or(CsrMatrix()), false, Semiring::kPlusTimes);
  const double epsilon = GetEpsilon(shape_.type);
  for (int64_t i = 0; i < shape_.rows; ++i) {
    ApplyEpilogue(options, i, operands.mask ? &mask[i] : nullptr, addend[i], c[i]);
    for (const auto& [column, entry] : c[i]) {
      columns_.push_back(static_cast<int32_t>(column));
      values_.push_back(entry.value);
      tolerances_.push_back(epsilon * entry.terms * entry.magnitude);
    }
    offsets_.push_back(std::ssize(columns_));
  }
  if (options.sum) {
    // Similarities are fractions, each of whose additions is rounded.
    for (size_t i = 0; has_similarity && i < values_.size(); ++i) {
      tolerances_[i] += GetEpsilon(ValueType::kF64) * values_.size() * std::abs(values_[i]);
    }
    shape_ = {1, 1, 0, GetSumType(shape_.type)};
    offsets_ = {0, 1};
    columns_ = {0};
    values_ = {std::accumulate(values_.begin(), values_.end(), Number())};
    tolerances_ = {std::accumulate(tolerances_.begin(), tolerances_.end(), 0.0)};
  }
  shape_.nnz = std::ssize(columns_);
}

::testing::AssertionResult Oracle::Matches(const CsrMatrix& actual) const {
  if (actual.shape() != shape_) {
    return ::testing::AssertionFailure()
           << "expected " << shape_.rows << "×" << shape_.cols << " with " << shape_.nnz << " "
           << Name(shape_.type) << ", got " << actual.rows() << "×" << actual.cols() << " with "
           << actual.nnz() << " " << Name(actual.type());
  }
  if (!std::ranges::equal(actual.row_offsets(), offsets_)) {
    return ::testing::AssertionFailure() << "the row offsets differ";
  }
  if (!std::ranges::equal(actual.columns(), columns_)) {
    return ::testing::AssertionFailure() << "the columns differ";
  }
  const std::vector<Number> values = GetValuesAsComplex(actual);
  for (size_t i = 0; i < values.size(); ++i) {
    const auto is_close = [&](double x, double expected) {
      return (std::isfinite(expected) && std::abs(x - expected) <= tolerances_[i]) ||
             x == expected || (std::isnan(x) && std::isnan(expected));
    };
    if (is_close(values[i].real(), values_[i].real()) &&
        is_close(values[i].imag(), values_[i].imag())) {
      continue;
    }
    return ::testing::AssertionFailure() << "entry " << i << " is " << values[i] << ", not "
                                         << values_[i] << " ± " << tolerances_[i];
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult IsProduct(const CsrMatrix& actual, const Operands& operands,
                                     const SpGEMMOptions& options) {
  return Oracle(operands, options).Matches(actual);
}

}  // namespace sparsewire::testing
