// NumPy's .npy format, in which each member of an .npz file is stored: a magic string, a header
// that is a Python dict literal, and the raw elements.
#pragma once

#include <complex>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "sparsewire/buffer.h"

namespace sparsewire::formats {

// Returns everything that precedes the elements of a row-major array. `dtype` is a NumPy type
// string such as "<f8". An empty `shape` is a scalar.
std::string FormatNpyHeader(absl::string_view dtype, std::span<const int64_t> shape);

// A parsed array, with its elements in row-major order and this machine's byte order.
class NpyArray {
 public:
  // `file` is the content of a .npy file. Errors do not name it.
  static absl::StatusOr<NpyArray> Parse(Buffer<char> file);

  // NumPy's kind code: b (bool), i, u, f, c (complex), S (bytes) or U (UTF-32).
  char kind() const { return kind_; }
  const std::vector<int64_t>& shape() const { return shape_; }
  int64_t size() const { return size_; }

  // T must be the type that VisitNumericType() passes.
  template <typename T>
  T GetElement(int64_t index) const {
    T element;
    std::memcpy(&element, storage_.data() + data_offset_ + index * sizeof(T), sizeof(T));
    return element;
  }

  // Returns the ASCII text of a scalar of kind S or U.
  std::string GetText() const;

  // Returns `visit(T{})`, where T is the C++ type of the elements (uint8_t for bool), or an error
  // if they are not numbers.
  template <typename Visit>
  absl::Status VisitNumericType(const Visit& visit) const {
    if (kind_ == 'i') return VisitBySize<int8_t, int16_t, int32_t, int64_t>(visit);
    if (kind_ == 'u' || kind_ == 'b') {
      return VisitBySize<uint8_t, uint16_t, uint32_t, uint64_t>(visit);
    }
    // Like NumPy, this interprets float128 as this machine's long double.
    if (kind_ == 'f') return VisitBySize<float, double, long double>(visit);
    if (kind_ == 'c') return VisitBySize<std::complex<float>, std::complex<double>>(visit);
    return MakeDtypeError();
  }

 private:
  template <typename T, typename... Others>
  absl::Status VisitBySize(const auto& visit) const {
    if (element_bytes_ == sizeof(T)) return visit(T{});
    if constexpr (sizeof...(Others) > 0) {
      return VisitBySize<Others...>(visit);
    } else {
      return MakeDtypeError();
    }
  }

  absl::Status ParseHeader(absl::string_view header);
  absl::Status ParseShape(absl::string_view tuple_text);
  void ConvertToRowMajor();
  void ConvertHalfToFloat();
  absl::Status MakeDtypeError() const;

  std::string dtype_;
  char kind_ = 0;
  int64_t element_bytes_ = 0;
  bool is_column_major_ = false;
  std::vector<int64_t> shape_;
  int64_t size_ = 1;
  Buffer<char> storage_;
  int64_t data_offset_ = 0;  // Of the first element in `storage_`.
};

}  // namespace sparsewire::formats
