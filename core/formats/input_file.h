// Reads the members of a file that may be compressed and may be a tar or zip archive.
#pragma once

#include <archive.h>
#include <locale.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "absl/status/statusor.h"
#include "core/formats/byte_source.h"
#include "core/formats/gzip_decoder.h"
#include "core/formats/progress.h"

namespace sparsewire::formats {

// Opens `path` ("-" is standard input). The source can be cancelled through `progress`, which must
// outlive it, even while it waits for a pipe.
absl::StatusOr<ByteSource> OpenByteSource(const std::string& path, FileProgress& progress);

struct ArchiveMember {
  std::string path;      // Empty if the input is not an archive.
  bool is_link = false;  // A symbolic or hard link, which has no content of its own.
};

// Reads sequentially, so the source may be a pipe. Errors do not name the file.
class InputFile {
 public:
  static absl::StatusOr<std::unique_ptr<InputFile>> Open(ByteSource source);

  // Advances to the next member that is not a directory, or returns nullopt after the last. A
  // non-empty input that is not an archive has exactly one member.
  absl::StatusOr<std::optional<ArchiveMember>> ReadNextMember();

  // Returns a source of the current member's content. It must not outlive this object.
  ByteSource GetMemberSource();

  // Reads the rest of the input, so that a trailing gzip checksum is verified.
  absl::Status ReadToEnd();

 private:
  explicit InputFile(ByteSource source) : gzip_decoder_(std::move(source)) {}

  // libarchive's read callback.
  static la_ssize_t ReadBlock(archive* reader, void* input_file, const void** block);

  absl::Status GetLastError() const;

  GzipDecoder gzip_decoder_;
  absl::Status source_status_;  // The error of `gzip_decoder_`, which libarchive cannot carry.
  const locale_t caller_locale_ = uselocale(nullptr);
  std::unique_ptr<archive, decltype(&archive_read_free)> archive_{archive_read_new(),
                                                                  archive_read_free};
};

}  // namespace sparsewire::formats
