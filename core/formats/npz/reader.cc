// Expands each of SciPy's sparse formats to coordinates, and converts the values.
#include "core/formats/npz/reader.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <limits>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/messages.h"
#include "core/formats/npz/npy_array.h"
#include "core/formats/triplets.h"
#include "core/matrix/convert.h"

namespace sparsewire::formats {
namespace {

constexpr auto kArrayNames = std::to_array<absl::string_view>(
    {"format", "shape", "data", "indices", "indptr", "row", "col", "coords", "offsets"});

constexpr int64_t kReadBlockBytes = 1 << 20;

// Converts `value` to To. Returns false if it overflows, or if To or From is an integer type and
// the conversion is not exact.
template <typename To, typename From>
bool ConvertElement(From value, To& converted) {
  // On x86-64 and riscv64, long double represents every 64-bit integer exactly.
  using Wide = long double;
  if constexpr (std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    constexpr To kMax = std::is_same_v<To, Boolean> ? 1 : Limits::max();
    if (!(Wide(value) >= Limits::min() && Wide(value) <= kMax)) return false;
  }
  converted = static_cast<To>(value);
  if constexpr (std::is_integral_v<To> || std::is_integral_v<From>) {
    return Wide(converted) == Wide(value);
  } else {
    return std::isinf(converted) == std::isinf(value);
  }
}

template <typename Part, typename From>
bool ConvertElement(From value, std::complex<Part>& converted) {
  Part real = 0;
  Part imag = 0;
  bool is_valid = false;
  if constexpr (kIsComplex<From>) {
    is_valid = ConvertElement(value.real(), real) && ConvertElement(value.imag(), imag);
  } else {
    is_valid = ConvertElement(value, real);
  }
  converted = {real, imag};
  return is_valid;
}

template <typename Part>
std::string FormatElement(std::complex<Part> value) {
  return FormatValue({kTypeOf<decltype(value)>, &value, 1}, 0);
}

template <typename T>
std::string FormatElement(T value) {
  std::array<char, 64> text{};
  return {text.data(), std::to_chars(text.data(), text.data() + text.size(), value).ptr};
}

// Converts the arrays of one matrix. Errors name the array, but not the file.
class NpzConverter {
 public:
  NpzConverter(std::map<std::string, Buffer<char>> files, const ReadContext& context)
      : files_(std::move(files)), context_(context) {}

  absl::Status ExpandEntries() {
    ASSIGN_OR_RETURN(const NpyArray format_array, TakeArray("format", 0));
    const std::string format = format_array.GetText();
    RETURN_IF_ERROR(ReadShape());
    const size_t data_dimensions = format == "bsr" ? 3 : (format == "dia" ? 2 : 1);
    ASSIGN_OR_RETURN(data_, TakeArray("data", data_dimensions));
    RETURN_IF_ERROR(
        PrefixError("data", data_.VisitNumericType([](auto) { return absl::OkStatus(); })));
    if (format == "csr") return ExpandCompressed(rows_, cols_, row_indices_, columns_);
    if (format == "csc") return ExpandCompressed(cols_, rows_, columns_, row_indices_);
    if (format == "coo") return ExpandCoordinates();
    if (format == "bsr") return ExpandBlocks();
    if (format == "dia") return ExpandDiagonals();
    return InvalidArgument("unknown sparse format ", QuoteText(format),
                           "; expected csr, csc, coo, bsr or dia");
  }

  // Call after ExpandEntries(). Errors name the file.
  absl::StatusOr<CsrMatrix> BuildMatrix() {
    const char kind = data_.kind();
    const ValueField real_field = kind == 'f' ? ValueField::kReal : ValueField::kInteger;
    const ValueField field = kind == 'c' ? ValueField::kComplex : real_field;
    const absl::StatusOr<ValueType> type = SelectValueType(context_.type, field);
    RETURN_IF_ERROR(PrefixError(context_.name, type.status()));
    // SciPy adds duplicate boolean entries with logical or, so they are converted afterwards.
    const bool is_boolean = kind == 'b' && *type != ValueType::kPattern;
    ValueBuffer values(is_boolean ? ValueType::kBool : *type, std::ssize(columns_));
    const absl::Status status = data_.VisitNumericType([&]<typename From>(From) {
      return WithType(values.view().type, [&]<typename To>(To) {
        if constexpr (kIsComplex<From> && !kIsComplex<To>) {
          return absl::OkStatus();  // The type is kPattern.
        } else {
          return ConvertValues<From>(values.mutable_view().as<To>());
        }
      });
    });
    RETURN_IF_ERROR(PrefixError(context_.name, status));
    data_ = {};
    RETURN_IF_ERROR(context_.progress.Report(1, 1));
    ASSIGN_OR_RETURN(CsrMatrix matrix,
                     ConvertTriplets({rows_, cols_, row_indices_, columns_, values.view()}, field,
                                     context_.name));
    if (is_boolean && context_.type) return matrix.As(*type);
    return matrix;
  }

 private:
  absl::StatusOr<NpyArray> TakeArray(const std::string& name, size_t dimension_count) {
    RETURN_IF_ERROR(context_.progress.CheckCancelled());
    auto file = files_.extract(name);
    if (file.empty()) {
      return InvalidArgument("the archive has no ", name,
                             ".npy; expected a file written by scipy.sparse.save_npz()");
    }
    absl::StatusOr<NpyArray> array = NpyArray::Parse(std::move(file.mapped()));
    if (!array.ok()) return PrefixError(name, array.status());
    if (array->shape().size() != dimension_count) {
      return InvalidArgument(name, " has ", array->shape().size(), " dimensions; expected ",
                             dimension_count);
    }
    return array;
  }

  // Returns the elements of the array `name`, each of which must be an integer in [min, max].
  template <typename Index>
  absl::StatusOr<std::vector<Index>> TakeIndices(const std::string& name, int64_t min, int64_t max,
                                                 size_t dimension_count = 1) {
    ASSIGN_OR_RETURN(const NpyArray array, TakeArray(name, dimension_count));
    std::vector<Index> indices(array.size());
    const absl::Status status = array.VisitNumericType([&]<typename T>(T) -> absl::Status {
      if constexpr (std::is_integral_v<T>) {
        for (int64_t i = 0; i < array.size(); ++i) {
          const T index = array.GetElement<T>(i);
          if (std::cmp_less(index, min) || std::cmp_greater(index, max)) {
            return InvalidArgument("element ", i, " is ", +index, ", but must be from ", min,
                                   " to ", max);
          }
          indices[i] = static_cast<Index>(index);
        }
        return absl::OkStatus();
      } else {
        return InvalidArgument("expected an integer dtype");
      }
    });
    RETURN_IF_ERROR(PrefixError(name, status));
    return indices;
  }

  static absl::Status CheckLength(const char* name, size_t length, int64_t expected_length) {
    if (std::cmp_equal(length, expected_length)) return absl::OkStatus();
    return InvalidArgument(name, " has length ", length, "; expected ", expected_length);
  }

  absl::Status ReadShape() {
    ASSIGN_OR_RETURN(const auto shape, TakeIndices<int64_t>("shape", 0, kMaxCols));
    if (shape.size() != 2) {
      return InvalidArgument("the sparse array has ", shape.size(), " dimensions; reshape it to 2");
    }
    rows_ = shape[0];
    cols_ = shape[1];
    if (rows_ <= context_.max_rows) return absl::OkStatus();
    return InvalidArgument("the matrix has ", rows_, " rows; the limit is ", context_.max_rows);
  }

  // Expands `indptr` to one major index per entry. The major axis is the rows of CSR, the columns
  // of CSC, and the block rows of BSR.
  absl::Status ExpandCompressed(int64_t major_count, int64_t minor_count,
                                std::vector<int32_t>& major_indices,
                                std::vector<int32_t>& minor_indices) {
    const int64_t stored_count = data_.shape()[0];
    ASSIGN_OR_RETURN(const auto offsets, TakeIndices<int64_t>("indptr", 0, stored_count));
    RETURN_IF_ERROR(CheckLength("indptr", offsets.size(), major_count + 1));
    if (offsets[0] != 0) return InvalidArgument("indptr starts at ", offsets[0], "; expected 0");
    if (const auto end = std::ranges::is_sorted_until(offsets); end != offsets.end()) {
      return InvalidArgument("indptr decreases at element ", end - offsets.begin());
    }
    ASSIGN_OR_RETURN(minor_indices, TakeIndices<int32_t>("indices", 0, minor_count - 1));
    RETURN_IF_ERROR(CheckLength("indices", minor_indices.size(), stored_count));
    minor_indices.resize(offsets.back());  // SciPy allows unused elements at the end.
    major_indices.reserve(offsets.back());
    for (int32_t major = 0; major < major_count; ++major) {
      major_indices.resize(offsets[major + 1], major);
    }
    return absl::OkStatus();
  }

  absl::Status ExpandCoordinates() {
    const int64_t nnz = data_.size();
    if (files_.contains("coords")) {  // The row indices, then the column indices.
      ASSIGN_OR_RETURN(row_indices_,
                       TakeIndices<int32_t>("coords", 0, std::max(rows_, cols_) - 1, 2));
      RETURN_IF_ERROR(CheckLength("coords", row_indices_.size(), 2 * nnz));
      columns_.assign(row_indices_.begin() + nnz, row_indices_.end());
      row_indices_.resize(nnz);
      return absl::OkStatus();
    }
    ASSIGN_OR_RETURN(row_indices_, TakeIndices<int32_t>("row", 0, rows_ - 1));
    ASSIGN_OR_RETURN(columns_, TakeIndices<int32_t>("col", 0, cols_ - 1));
    RETURN_IF_ERROR(CheckLength("row", row_indices_.size(), nnz));
    return CheckLength("col", columns_.size(), nnz);
  }

  // Every element of a stored block is an entry, as in SciPy's tocsr().
  absl::Status ExpandBlocks() {
    const int64_t height = data_.shape()[1];
    const int64_t width = data_.shape()[2];
    if (height == 0 || width == 0 || rows_ % height != 0 || cols_ % width != 0) {
      return InvalidArgument("the block size ", height, "×", width, " does not divide the shape ",
                             rows_, "×", cols_);
    }
    std::vector<int32_t> block_rows;
    std::vector<int32_t> block_columns;
    RETURN_IF_ERROR(ExpandCompressed(rows_ / height, cols_ / width, block_rows, block_columns));
    for (size_t block = 0; block < block_rows.size(); ++block) {
      for (int64_t i = 0; i < height * width; ++i) {
        AppendEntry(block_rows[block] * height + i / width,
                    block_columns[block] * width + i % width);
      }
    }
    return absl::OkStatus();
  }

  // data[d][column] is the entry at (column - offsets[d], column). As in SciPy's tocsr(), zeros and
  // positions outside the matrix are padding.
  absl::Status ExpandDiagonals() {
    constexpr int64_t kMaxOffset = std::numeric_limits<int64_t>::max() / 2;
    ASSIGN_OR_RETURN(const auto offsets, TakeIndices<int64_t>("offsets", -kMaxOffset, kMaxOffset));
    RETURN_IF_ERROR(CheckLength("offsets", offsets.size(), data_.shape()[0]));
    const int64_t stored_length = data_.shape()[1];
    return data_.VisitNumericType([&]<typename T>(T) {
      for (int64_t diagonal = 0; diagonal < std::ssize(offsets); ++diagonal) {
        const int64_t offset = offsets[diagonal];
        const int64_t end = std::min({stored_length, cols_, rows_ + offset});
        for (int64_t column = std::max<int64_t>(offset, 0); column < end; ++column) {
          const int64_t data_index = diagonal * stored_length + column;
          if (data_.GetElement<T>(data_index) == T{0}) continue;
          AppendEntry(column - offset, column);
          data_indices_.push_back(data_index);
        }
      }
      return absl::OkStatus();
    });
  }

  void AppendEntry(int64_t row, int64_t column) {
    row_indices_.push_back(static_cast<int32_t>(row));
    columns_.push_back(static_cast<int32_t>(column));
  }

  // `values` is empty for ValueType::kPattern.
  template <typename From, typename To>
  absl::Status ConvertValues(std::span<To> values) const {
    for (int64_t i = 0; i < std::ssize(values); ++i) {
      const From value = data_.GetElement<From>(data_indices_.empty() ? i : data_indices_[i]);
      if (ConvertElement(value, values[i])) continue;
      return InvalidArgument(Name(kTypeOf<To>), " cannot ",
                             std::is_integral_v<From> ? "exactly " : "", "represent the value ",
                             FormatElement(value), " at row ", row_indices_[i], ", column ",
                             columns_[i], " (zero-based)");
    }
    return absl::OkStatus();
  }

  std::map<std::string, Buffer<char>> files_;
  const ReadContext& context_;
  int64_t rows_ = 0;
  int64_t cols_ = 0;
  NpyArray data_;
  std::vector<int32_t> row_indices_;
  std::vector<int32_t> columns_;
  std::vector<int64_t> data_indices_;  // Each entry's index in `data_`. If empty, the identity.
};

}  // namespace

absl::Status NpzReader::AddMember(const std::string& path, const ByteSource& source) {
  has_members_ = true;
  const std::string name = path.substr(0, path.rfind('.'));
  if (!std::ranges::contains(kArrayNames, name)) return absl::OkStatus();
  if (files_.contains(name)) {
    return InvalidArgument(context_.name, ": the archive has two members named ", path);
  }
  // The buffer grows with the bytes that are read; declared sizes are not trusted.
  Buffer<char>& file = files_[name];
  for (int64_t size = 0;;) {
    RETURN_IF_ERROR(context_.progress.CheckCancelled());
    if (size + kReadBlockBytes > file.size()) file.resize(size + size / 2 + kReadBlockBytes);
    const absl::StatusOr<int64_t> count = source({file.data() + size, kReadBlockBytes});
    if (!count.ok()) {
      return PrefixError(absl::StrCat(context_.name, "(", path, ")"), count.status());
    }
    size += *count;
    if (*count == 0) {
      file.resize(size);
      return absl::OkStatus();
    }
  }
}

absl::StatusOr<CsrMatrix> NpzReader::TakeMatrix() && {
  NpzConverter converter(std::move(files_), context_);
  RETURN_IF_ERROR(PrefixError(context_.name, converter.ExpandEntries()));
  return converter.BuildMatrix();
}

}  // namespace sparsewire::formats
