// Implements ReadMatrixFile(): finds the matrix in a file or archive and calls its format's reader.
#include <algorithm>
#include <array>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/input_file.h"
#include "core/formats/matrix_market/reader.h"
#include "core/formats/messages.h"
#include "core/formats/npz/reader.h"
#include "core/formats/read_context.h"
#include "core/runtime/memory.h"
#include "sparsewire/matrix_file.h"
#include "sparsewire/matrix_market.h"

namespace sparsewire {
namespace formats {
namespace {

// The last four cannot be decompressed. Such a member causes an error instead of being skipped.
constexpr std::array kMatrixSuffixes = {".mtx",   ".mtx.gz",  ".mtx.bz2",  ".mtx.xz", ".mtx.zst",
                                        ".mtx.z", ".mtx.lz4", ".mtx.lzma", ".mtx.zip"};

// Returns the file name without its Matrix Market suffix, or nullopt if it has none.
std::optional<std::string> GetMatrixName(const std::filesystem::path& member_path) {
  const std::string file_name = member_path.filename();
  if (file_name.starts_with("._")) return std::nullopt;  // macOS metadata for another member.
  for (const absl::string_view suffix : kMatrixSuffixes) {
    if (absl::EndsWithIgnoreCase(file_name, suffix)) {
      return file_name.substr(0, file_name.size() - suffix.size());
    }
  }
  return std::nullopt;
}

// Selects the matrix of an archive: NAME/NAME.mtx (the primary matrix in the SuiteSparse
// Collection, beside auxiliary NAME/NAME_*.mtx files), or otherwise the only Matrix Market member.
// The archive may be a pipe, so a candidate is parsed before it is known whether a better one
// follows.
class MatrixSelector {
 public:
  explicit MatrixSelector(const ReadContext& context) : context_(context) {}

  // `file` is positioned at `member`, whose name without the suffix is `matrix_name`.
  absl::Status AddCandidate(InputFile& file, const ArchiveMember& member,
                            const std::string& matrix_name) {
    const bool is_primary =
        matrix_name == std::filesystem::path(member.path).parent_path().filename();
    if (has_primary_ && !is_primary) return absl::OkStatus();
    if (is_primary && !std::exchange(has_primary_, true)) candidate_count_ = 0;
    const std::string path = EscapeControlCharacters(member.path);
    if (++candidate_count_ <= std::ssize(first_paths_)) first_paths_[candidate_count_ - 1] = path;
    if (candidate_count_ > 1) return absl::OkStatus();

    ReadContext member_context = context_;
    member_context.name = absl::StrCat(context_.name, "(", path, ")");
    matrix_ = ReadMember(file, member, member_context);
    // Invalid content matters only if this member is selected.
    return absl::IsInvalidArgument(matrix_.status()) ? absl::OkStatus() : matrix_.status();
  }

  bool has_candidate() const { return candidate_count_ > 0; }

  absl::StatusOr<CsrMatrix> TakeMatrix() && {
    if (candidate_count_ == 1) return std::move(matrix_);
    return InvalidArgument(context_.name, ": the archive has ", candidate_count_,
                           has_primary_ ? " NAME/NAME.mtx files (" : " .mtx files (",
                           first_paths_[0], ", ", first_paths_[1],
                           candidate_count_ > 2 ? ", ...)" : ")", "; extract the one to read");
  }

 private:
  static absl::StatusOr<CsrMatrix> ReadMember(InputFile& file, const ArchiveMember& member,
                                              const ReadContext& context) {
    if (member.is_link) {
      return InvalidArgument(context.name, ": the member is a link; extract the archive first");
    }
    // A second InputFile removes the member's own compression.
    const auto decoded = InputFile::Open(file.GetMemberSource());
    if (!decoded.ok()) return PrefixError(context.name, decoded.status());
    const auto content = (*decoded)->ReadNextMember();
    if (!content.ok()) return PrefixError(context.name, content.status());
    if (!content->has_value() || !(*content)->path.empty()) {
      return InvalidArgument(context.name, ": the member is empty, or is itself an archive");
    }
    return ReadMatrixMarketText((*decoded)->GetMemberSource(), context);
  }

  const ReadContext& context_;
  bool has_primary_ = false;
  int64_t candidate_count_ = 0;  // Once there is a primary matrix, only primary ones are counted.
  std::array<std::string, 2> first_paths_;
  absl::StatusOr<CsrMatrix> matrix_;  // The first candidate.
};

absl::StatusOr<CsrMatrix> ReadMembers(InputFile& file, const ReadContext& context) {
  MatrixSelector selector(context);
  NpzReader npz_reader(context);
  while (true) {
    const absl::StatusOr<std::optional<ArchiveMember>> next = file.ReadNextMember();
    if (!next.ok()) return PrefixError(context.name, next.status());
    if (!next->has_value()) break;
    const ArchiveMember& member = **next;
    if (member.path.empty()) return ReadMatrixMarketText(file.GetMemberSource(), context);
    if (const std::optional<std::string> matrix_name = GetMatrixName(member.path)) {
      RETURN_IF_ERROR(selector.AddCandidate(file, member, *matrix_name));
    } else if (member.path.ends_with(".npy")) {
      RETURN_IF_ERROR(npz_reader.AddMember(member.path, file.GetMemberSource()));
    }
  }
  if (selector.has_candidate() && npz_reader.has_sparse_matrix()) {
    return InvalidArgument(context.name, ": the archive has both a .mtx file and a SciPy matrix");
  }
  if (selector.has_candidate()) return std::move(selector).TakeMatrix();
  if (npz_reader.has_members()) return std::move(npz_reader).TakeMatrix();
  return InvalidArgument(context.name, ": the file is empty, or is an archive with no .mtx file");
}

absl::StatusOr<CsrMatrix> ReadPath(const std::string& path, const ReadContext& context) {
  absl::StatusOr<ByteSource> source = OpenByteSource(path, context.progress);
  if (!source.ok()) return PrefixError(context.name, source.status());
  const auto file = InputFile::Open(*std::move(source));
  if (!file.ok()) return PrefixError(context.name, file.status());
  ASSIGN_OR_RETURN(CsrMatrix matrix, ReadMembers(**file, context));
  RETURN_IF_ERROR(PrefixError(context.name, (*file)->ReadToEnd()));
  return matrix;
}

// Calls `read(context)`. If the progress callback fails, returns its error unchanged.
template <typename Read>
absl::StatusOr<CsrMatrix> ReadWithContext(std::string name, std::optional<ValueType> type,
                                          const FileOptions& options, const Read& read) {
  FileProgress progress(options);
  const ReadContext context{std::move(name), type, std::min(options.max_rows, kMaxRows),
                            options.executor, progress};
  absl::StatusOr<CsrMatrix> matrix = CatchBadAlloc([&] { return read(context); });
  RETURN_IF_ERROR(progress.status());
  return matrix;
}

}  // namespace
}  // namespace formats

absl::StatusOr<CsrMatrix> ReadMatrixFile(const std::string& path, std::optional<ValueType> type,
                                         const FileOptions& options) {
  return formats::ReadWithContext(
      path == "-" ? "standard input" : formats::EscapeControlCharacters(path), type, options,
      [&](const formats::ReadContext& context) { return formats::ReadPath(path, context); });
}

absl::StatusOr<CsrMatrix> ReadMatrixMarket(const std::string& path, ValueType type,
                                           const FileOptions& options) {
  return ReadMatrixFile(path, type, options);
}

absl::StatusOr<CsrMatrix> ParseMatrixMarket(absl::string_view text, ValueType type,
                                            const FileOptions& options) {
  const auto source = [&text](std::span<char> buffer) {
    const size_t count = text.copy(buffer.data(), buffer.size());
    text.remove_prefix(count);
    return static_cast<int64_t>(count);
  };
  const auto read = [&](const formats::ReadContext& context) {
    return formats::ReadMatrixMarketText(source, context);
  };
  return formats::ReadWithContext("text", type, options, read);
}

}  // namespace sparsewire
