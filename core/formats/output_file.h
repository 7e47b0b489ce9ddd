// Writes a file atomically, with optional compression.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

struct archive;

namespace sparsewire::formats {

// Whether `path` is "-" or resolves to file descriptor 1, as /dev/stdout and /dev/fd/1 do.
bool IsStandardOutput(const std::string& path);

// Returns `path` without a suffix that OutputFile compresses: .gz, .bz2, .xz or .zst.
absl::string_view RemoveCompressionSuffix(absl::string_view path);

// A regular file is written under a temporary name in its directory, and renamed by Commit(). If it
// replaces a file, it keeps that file's permissions. Symbolic links are followed, also when their
// target does not exist yet. Devices, pipes and open descriptors ("-", /dev/stderr, /dev/fd/N) are
// written directly, and are never truncated.
class OutputFile {
 public:
  enum class Container : uint8_t { kNone, kZip };

  static absl::StatusOr<std::unique_ptr<OutputFile>> Create(const std::string& path,
                                                            Container container = Container::kNone);

  OutputFile(const OutputFile&) = delete;
  OutputFile& operator=(const OutputFile&) = delete;
  // Removes the temporary file unless Commit() succeeded.
  ~OutputFile();

  // For Container::kZip: starts a member, whose `size` bytes must then be passed to Write().
  absl::Status StartMember(const std::string& name, int64_t size);
  absl::Status Write(absl::string_view bytes);
  absl::Status Commit();

 private:
  explicit OutputFile(std::string path);

  absl::Status OpenDescriptor();
  absl::Status OpenEncoder(Container container);

  // libarchive's write callback.
  static ssize_t WriteBlock(archive* encoder, void* output_file, const void* block, size_t size);

  absl::Status MakeError(int error_number) const;

  std::string path_;
  std::string target_path_;     // `path_` with its symbolic links resolved.
  std::string temporary_path_;  // Empty if there is no temporary file.
  bool replaces_file_ = false;
  int descriptor_ = -1;
  archive* encoder_;
};

}  // namespace sparsewire::formats
