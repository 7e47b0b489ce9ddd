// Implements WriteMatrixFile(): selects the format from the path's suffix and calls its writer.
#include <algorithm>
#include <array>
#include <filesystem>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/matrix_market/writer.h"
#include "core/formats/messages.h"
#include "core/formats/npz/writer.h"
#include "core/formats/output_file.h"
#include "core/matrix/validate.h"
#include "sparsewire/matrix_file.h"
#include "sparsewire/matrix_market.h"

namespace sparsewire {
namespace formats {
namespace {

enum class FileFormat : uint8_t { kMatrixMarket, kNpz };

// Suffixes that name a format which cannot be written. Any suffix that is not listed here, such as
// .txt or .out, gets Matrix Market text.
// clang-format off
constexpr auto kUnsupportedSuffixes = std::to_array<absl::string_view>({
    // Arrays and sparse matrices.
    ".bin", ".coo", ".csc", ".csr", ".fits", ".grb", ".h5", ".h5ad", ".hb", ".hdf", ".hdf5", ".jld",
    ".jld2", ".lagraph", ".libsvm", ".loom", ".mat", ".nc", ".npy", ".petsc", ".pt", ".pth", ".rb",
    ".rda", ".rdata", ".rds", ".rsa", ".rua", ".safetensors", ".smtx", ".svmlight", ".tns", ".zarr",
    // Tables and serialized objects.
    ".arff", ".arrow", ".avro", ".csv", ".db", ".feather", ".joblib", ".json", ".jsonl", ".msgpack",
    ".ods", ".orc", ".parquet", ".pb", ".pickle", ".pkl", ".sqlite", ".toml", ".tsv", ".xls",
    ".xlsx", ".xml", ".yaml", ".yml",
    // Graphs, documents and images.
    ".dot", ".edgelist", ".edges", ".gexf", ".gml", ".graph", ".graphml", ".html", ".jpeg", ".jpg",
    ".pdf", ".png", ".svg", ".tif", ".tiff",
    // Archives, other compression formats, and a second layer of compression.
    ".7z", ".br", ".bz", ".bz2", ".bzip2", ".gz", ".gzip", ".lz", ".lz4", ".lzma", ".lzo", ".rar",
    ".tar", ".tbz", ".tbz2", ".tgz", ".txz", ".tzst", ".xz", ".z", ".zip", ".zst", ".zstd",
});
// clang-format on

absl::StatusOr<FileFormat> SelectFormat(const std::string& path) {
  const std::filesystem::path uncompressed_path(std::string{RemoveCompressionSuffix(path)});
  const std::string suffix = absl::AsciiStrToLower(uncompressed_path.extension().string());
  if (suffix == ".npz") return FileFormat::kNpz;
  if (!std::ranges::contains(kUnsupportedSuffixes, suffix)) return FileFormat::kMatrixMarket;
  return InvalidArgument(
      "cannot write ", EscapeControlCharacters(path), ": the format ", suffix,
      " is not supported; use .mtx, .mtx.gz, .mtx.bz2, .mtx.xz, .mtx.zst or .npz");
}

absl::Status WriteValidArrays(const CsrView& matrix, const std::string& path,
                              const FileOptions& options) {
  ASSIGN_OR_RETURN(const FileFormat format, SelectFormat(path));
  const bool is_npz = format == FileFormat::kNpz;
  ASSIGN_OR_RETURN(const auto file,
                   OutputFile::Create(
                       path, is_npz ? OutputFile::Container::kZip : OutputFile::Container::kNone));
  const auto write = [&](absl::string_view text) { return file->Write(text); };
  RETURN_IF_ERROR(is_npz ? WriteNpzMembers(matrix, options, *file)
                         : WriteMatrixMarketText(matrix, options, write));
  return file->Commit();
}

}  // namespace
}  // namespace formats

absl::Status WriteMatrixFile(const CsrMatrix& matrix, const std::string& path,
                             const FileOptions& options) {
  return formats::WriteValidArrays(matrix.view(), path, options);
}

absl::Status WriteMatrixFile(const CsrView& matrix, const std::string& path,
                             const FileOptions& options) {
  RETURN_IF_ERROR(CsrValidator(matrix.cols).Finish(matrix, "matrix").status());
  return formats::WriteValidArrays(matrix, path, options);
}

absl::Status CheckMatrixOutputPath(const std::string& path) {
  RETURN_IF_ERROR(formats::SelectFormat(path).status());
  // Opening and closing a FIFO would send end-of-file to its reader.
  if (std::error_code error; std::filesystem::is_fifo(path, error)) return absl::OkStatus();
  return formats::OutputFile::Create(path).status();
}

absl::Status WriteMatrixMarket(const CsrMatrix& matrix, const std::string& path,
                               const FileOptions& options) {
  ASSIGN_OR_RETURN(const formats::FileFormat format, formats::SelectFormat(path));
  if (format != formats::FileFormat::kMatrixMarket) {
    return InvalidArgument("cannot write Matrix Market text to ",
                           formats::EscapeControlCharacters(path),
                           ", whose suffix names another format; call WriteMatrixFile()");
  }
  return WriteMatrixFile(matrix, path, options);
}

std::string FormatMatrixMarket(const CsrMatrix& matrix) {
  std::string text;
  formats::WriteMatrixMarketText(matrix.view(), {}, [&](absl::string_view chunk) {
    absl::StrAppend(&text, chunk);
    return absl::OkStatus();
  }).IgnoreError();
  return text;
}

}  // namespace sparsewire
