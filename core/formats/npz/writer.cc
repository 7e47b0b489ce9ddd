// Writes each array of a CSR matrix as a .npy member.
#include "core/formats/npz/writer.h"

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/npz/npy_array.h"
#include "core/formats/progress.h"

namespace sparsewire::formats {
namespace {

// The amount that is compressed between two progress reports.
constexpr size_t kWriteBlockBytes = 256 << 10;

struct NpyMember {
  const char* name;
  std::string header;
  absl::string_view data;
};

template <typename T>
NpyMember MakeVectorMember(const char* name, std::span<const T> elements) {
  const char* const kind = kIsComplex<T> ? "<c" : (std::is_integral_v<T> ? "<i" : "<f");
  const std::string dtype = absl::StrCat(std::is_same_v<T, Boolean> ? "|b" : kind, sizeof(T));
  return {name,
          FormatNpyHeader(dtype, std::array<int64_t, 1>{std::ssize(elements)}),
          {reinterpret_cast<const char*>(elements.data()), elements.size_bytes()}};
}

absl::Status WriteMembers(std::span<const NpyMember> members, const FileOptions& options,
                          OutputFile& file) {
  int64_t total_bytes = 0;
  for (const NpyMember& member : members) total_bytes += std::ssize(member.data);
  FileProgress progress(options);
  int64_t written_bytes = 0;
  for (const auto& [name, header, data] : members) {
    RETURN_IF_ERROR(file.StartMember(name, std::ssize(header) + std::ssize(data)));
    RETURN_IF_ERROR(file.Write(header));
    for (size_t offset = 0; offset < data.size(); offset += kWriteBlockBytes) {
      const absl::string_view block = data.substr(offset, kWriteBlockBytes);
      RETURN_IF_ERROR(file.Write(block));
      written_bytes += std::ssize(block);
      RETURN_IF_ERROR(progress.Report(written_bytes, total_bytes));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status WriteNpzMembers(const CsrView& matrix, const FileOptions& options, OutputFile& file) {
  const std::array shape = {matrix.rows, matrix.cols};
  std::vector<NpyMember> members = {{"format.npy", FormatNpyHeader("|S3", {}), "csr"},
                                    {"_is_array.npy", FormatNpyHeader("|b1", {}), "\1"},
                                    MakeVectorMember<int64_t>("shape.npy", shape),
                                    MakeVectorMember("indices.npy", matrix.columns)};

  // Given 64-bit offsets, SciPy would also widen the column indices.
  std::vector<int32_t> narrow_offsets;
  if (std::in_range<int32_t>(matrix.shape().nnz)) {
    narrow_offsets.assign(matrix.row_offsets.begin(), matrix.row_offsets.end());
    members.push_back(MakeVectorMember<int32_t>("indptr.npy", narrow_offsets));
  } else {
    members.push_back(MakeVectorMember("indptr.npy", matrix.row_offsets));
  }

  std::string true_values;
  if (matrix.values.type == ValueType::kPattern) {
    true_values.assign(matrix.shape().nnz, 1);
    members.push_back(
        {"data.npy", FormatNpyHeader("|b1", std::array{matrix.shape().nnz}), true_values});
  } else {
    members.push_back(WithType(matrix.values.type, [&]<typename T>(T) {
      return MakeVectorMember("data.npy", matrix.values.as<T>());
    }));
  }
  return WriteMembers(members, options, file);
}

}  // namespace sparsewire::formats
