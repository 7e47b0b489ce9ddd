// Construction, conversion and comparison of CsrMatrix.
#include "sparsewire/csr_matrix.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "core/base/status.h"
#include "core/matrix/convert.h"
#include "core/matrix/form_cache.h"
#include "core/matrix/transpose.h"
#include "core/matrix/validate.h"

namespace sparsewire {
namespace {

// Larger than any memory, and small enough that sums of byte counts fit in int64.
constexpr int64_t kMaxNnz = int64_t{1} << 48;

constexpr std::array<int64_t, 1> kEmptyRowOffsets = {0};

absl::Status CheckCount(absl::string_view name, const char* unit, int64_t count, int64_t limit) {
  if (count >= 0 && count <= limit) return absl::OkStatus();
  return InvalidArgument(name, " has ", count, " ", unit, ", but the count must be between 0 and ",
                         limit);
}

CsrArrays CopyArrays(const CsrView& view) {
  CsrArrays copy({view.rows, view.cols, std::ssize(view.columns), view.values.type});
  std::ranges::copy(view.row_offsets, copy.row_offsets.begin());
  std::ranges::copy(view.columns, copy.columns.begin());
  CopyValues(view.values, copy.values.mutable_view());
  return copy;
}

// The object that CsrMatrix::owner_ points to. The two owners are separate, so that a matrix that
// shares another's pattern does not also retain its values.
struct Owners {
  std::shared_ptr<const void> pattern;
  std::shared_ptr<const void> values;
};

std::shared_ptr<const void> MakeOwners(std::shared_ptr<const void> pattern,
                                       std::shared_ptr<const void> values) {
  return std::make_shared<const Owners>(Owners{std::move(pattern), std::move(values)});
}

std::shared_ptr<const void> GetPatternOwner(const std::shared_ptr<const void>& owners) {
  return owners ? static_cast<const Owners*>(owners.get())->pattern : nullptr;
}

template <typename T>
bool HaveEqualElements(std::span<const T> a, std::span<const T> b) {
  return a.size() == b.size() && (a.data() == b.data() || std::ranges::equal(a, b));
}

}  // namespace

absl::Status CheckShape(const Shape& shape, absl::string_view name) {
  RETURN_IF_ERROR(CheckCount(name, "rows", shape.rows, kMaxRows));
  RETURN_IF_ERROR(CheckCount(name, "columns", shape.cols, kMaxCols));
  return CheckCount(name, "entries", shape.nnz, kMaxNnz);
}

CsrArrays::CsrArrays(const Shape& shape)
    : rows(shape.rows),
      cols(shape.cols),
      row_offsets(shape.rows + 1),
      columns(shape.nnz),
      values(shape.type, shape.nnz) {}

CsrMatrix::CsrMatrix()
    : view_{.row_offsets = kEmptyRowOffsets, .values = {ValueType::kF64, nullptr, 0}} {}

absl::StatusOr<CsrMatrix> CsrMatrix::Copy(const CsrView& view, absl::string_view name) {
  ASSIGN_OR_RETURN(const RowOrder order, CsrValidator(view.cols).Finish(view, name));
  return Canonicalize(CopyArrays(view), order, name);
}

absl::StatusOr<CsrMatrix> CsrMatrix::Adopt(CsrArrays arrays, absl::string_view name) {
  ASSIGN_OR_RETURN(const RowOrder order, CsrValidator(arrays.cols).Finish(arrays.view(), name));
  return Canonicalize(std::move(arrays), order, name);
}

absl::StatusOr<CsrMatrix> CsrMatrix::FromTriplets(const Triplets& triplets,
                                                  absl::string_view name) {
  RETURN_IF_ERROR(ValidateTriplets(triplets, name));
  return Adopt(GroupByRow(triplets), name);
}

absl::StatusOr<CsrMatrix> CsrMatrix::Borrow(const CsrView& view, absl::string_view name,
                                            std::shared_ptr<const void> owner) {
  ASSIGN_OR_RETURN(const RowOrder order, CsrValidator(view.cols).Finish(view, name));
  if (order == RowOrder::kCanonical) return CsrMatrix(view, MakeOwners(std::move(owner), nullptr));
  return Canonicalize(CopyArrays(view), order, name);
}

CsrMatrix CsrMatrix::AdoptCanonical(CsrArrays arrays) {
  const CsrView view = arrays.view();
  auto values = std::make_shared<const ValueBuffer>(std::move(arrays.values));
  return {view,
          MakeOwners(std::make_shared<const CsrArrays>(std::move(arrays)), std::move(values))};
}

CsrMatrix CsrMatrix::Pattern() const {
  return {{rows(), cols(), row_offsets(), columns()}, MakeOwners(GetPatternOwner(owner_), nullptr)};
}

absl::StatusOr<CsrMatrix> CsrMatrix::WithValues(ValueBuffer values) const {
  const Values view = values.view();
  return WithBorrowedValues(view, std::make_shared<const ValueBuffer>(std::move(values)));
}

absl::StatusOr<CsrMatrix> CsrMatrix::WithBorrowedValues(Values values,
                                                        std::shared_ptr<const void> owner) const {
  RETURN_IF_ERROR(CheckValueCount(values, nnz(), "the pattern"));
  return CsrMatrix({rows(), cols(), row_offsets(), columns(), values},
                   MakeOwners(GetPatternOwner(owner_), std::move(owner)));
}

absl::StatusOr<CsrMatrix> CsrMatrix::As(ValueType type, absl::string_view name) const {
  if (type == this->type()) return *this;
  if (type == ValueType::kPattern) return Pattern();
  ValueBuffer converted(type, nnz());
  const int64_t invalid_index = ConvertValues(values(), converted.mutable_view());
  if (invalid_index == nnz()) return WithValues(std::move(converted));
  const auto row =
      std::ranges::upper_bound(row_offsets(), invalid_index) - row_offsets().begin() - 1;
  return InvalidArgument(name, ": the entry at ", DescribeEntry(row, columns()[invalid_index]),
                         " is ", FormatValue(values(), invalid_index), ", which ", Name(type),
                         " cannot represent");
}

absl::StatusOr<CsrMatrix> CsrMatrix::Transposed() const {
  CancellationPoller poller;
  return FormCache::GetTranspose(*this, poller);
}

CsrMatrix CsrMatrix::Prepared(CacheReserver reserver) const {
  CsrMatrix prepared(view_, owner_);
  prepared.cache_ = std::make_shared<FormCache>(std::move(reserver));
  return prepared;
}

int64_t CsrMatrix::EvictCachedForms() const { return cache_ ? cache_->EvictAll() : 0; }

bool HaveSamePattern(const CsrMatrix& a, const CsrMatrix& b) {
  return a.cols() == b.cols() && HaveEqualElements(a.row_offsets(), b.row_offsets()) &&
         HaveEqualElements(a.columns(), b.columns());
}

bool IsBitwiseEqual(const CsrMatrix& a, const CsrMatrix& b) {
  const auto bytes = static_cast<size_t>(a.values().bytes());
  return a.type() == b.type() && HaveSamePattern(a, b) &&
         (bytes == 0 || std::memcmp(a.values().data, b.values().data, bytes) == 0);
}

}  // namespace sparsewire
