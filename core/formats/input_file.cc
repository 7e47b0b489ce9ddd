// Input through a file descriptor, zlib and libarchive.
#include "core/formats/input_file.h"

#include <archive_entry.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/messages.h"

namespace sparsewire::formats {
namespace {

// The interval between cancellation checks while a pipe has no data.
constexpr int kPollIntervalMilliseconds = 100;

absl::Status MakeErrnoStatus() { return {absl::ErrnoToStatusCode(errno), std::strerror(errno)}; }

class InputDescriptor {
 public:
  explicit InputDescriptor(int descriptor) : descriptor_(descriptor) {}
  InputDescriptor(const InputDescriptor&) = delete;
  InputDescriptor& operator=(const InputDescriptor&) = delete;
  ~InputDescriptor() { close(descriptor_); }

  absl::StatusOr<int64_t> Read(std::span<char> buffer, FileProgress& progress) const {
    while (true) {
      RETURN_IF_ERROR(progress.CheckCancelled());
      pollfd request{.fd = descriptor_, .events = POLLIN};
      const int ready_count = poll(&request, 1, kPollIntervalMilliseconds);
      if (ready_count == 0) continue;
      const int64_t count = ready_count > 0 ? read(descriptor_, buffer.data(), buffer.size()) : -1;
      if (count >= 0) return count;
      if (errno != EINTR && errno != EAGAIN) return MakeErrnoStatus();
    }
  }

 private:
  const int descriptor_;
};

// Sets the locale of the calling thread only, and restores it on destruction. Null changes nothing.
class ScopedThreadLocale {
 public:
  explicit ScopedThreadLocale(locale_t locale) : previous_(uselocale(locale)) {}
  ScopedThreadLocale(const ScopedThreadLocale&) = delete;
  ScopedThreadLocale& operator=(const ScopedThreadLocale&) = delete;
  ~ScopedThreadLocale() { uselocale(previous_); }

 private:
  const locale_t previous_;
};

// libarchive converts member names to the character set of the current locale, and returns no name
// if that fails. Every name can be converted to UTF-8.
locale_t GetUtf8Locale() {
  static const locale_t kLocale = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  return kLocale;
}

}  // namespace

absl::StatusOr<ByteSource> OpenByteSource(const std::string& path, FileProgress& progress) {
  // Without O_NONBLOCK, opening a FIFO would wait for its writer and could not be cancelled.
  const int descriptor = path == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                     : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (descriptor < 0) return MakeErrnoStatus();
  return [input = std::make_shared<InputDescriptor>(descriptor),
          &progress](std::span<char> buffer) { return input->Read(buffer, progress); };
}

absl::StatusOr<std::unique_ptr<InputFile>> InputFile::Open(ByteSource source) {
  std::unique_ptr<InputFile> input(new InputFile(std::move(source)));
  archive* reader = input->archive_.get();
  // Not archive_read_support_filter_all(): some filters run external programs.
  for (const auto enable : {archive_read_support_filter_bzip2, archive_read_support_filter_xz,
                            archive_read_support_filter_zstd, archive_read_support_format_tar,
                            archive_read_support_format_zip_streamable,
                            archive_read_support_format_empty, archive_read_support_format_raw}) {
    enable(reader);
  }
  if (archive_read_open(reader, input.get(), nullptr, ReadBlock, nullptr) != ARCHIVE_OK) {
    return input->GetLastError();
  }
  return input;
}

absl::StatusOr<std::optional<ArchiveMember>> InputFile::ReadNextMember() {
  const ScopedThreadLocale utf8_locale(GetUtf8Locale());
  archive_entry* entry = nullptr;
  do {
    const int result = archive_read_next_header(archive_.get(), &entry);
    if (result == ARCHIVE_EOF) return std::nullopt;
    if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return GetLastError();
    if (archive_format(archive_.get()) == ARCHIVE_FORMAT_RAW) return ArchiveMember();
  } while (archive_entry_filetype(entry) == AE_IFDIR);
  const char* const path = archive_entry_pathname(entry);
  if (path == nullptr || *path == '\0') {
    return InvalidArgument(
        "the archive has a member whose name is empty or cannot be decoded in the locale C.UTF-8; "
        "extract the matrix first");
  }
  return ArchiveMember{
      path, archive_entry_filetype(entry) == AE_IFLNK || archive_entry_hardlink(entry) != nullptr};
}

ByteSource InputFile::GetMemberSource() {
  return [this](std::span<char> buffer) -> absl::StatusOr<int64_t> {
    const int64_t count = archive_read_data(archive_.get(), buffer.data(), buffer.size());
    if (count < 0 || !source_status_.ok()) return GetLastError();
    return count;
  };
}

absl::Status InputFile::ReadToEnd() {
  const void* block = nullptr;
  while (ReadBlock(archive_.get(), this, &block) > 0) {
  }
  return source_status_;
}

la_ssize_t InputFile::ReadBlock(archive*, void* input_file, const void** block) {
  InputFile& self = *static_cast<InputFile*>(input_file);
  if (!self.source_status_.ok()) return -1;
  // The source calls FileOptions::on_progress, which must not see ReadNextMember()'s locale.
  const ScopedThreadLocale caller_locale(self.caller_locale_);
  const absl::StatusOr<std::span<const char>> bytes = self.gzip_decoder_.ReadBlock();
  self.source_status_ = bytes.status();
  if (!bytes.ok()) return -1;
  *block = bytes->data();
  return std::ssize(*bytes);
}

absl::Status InputFile::GetLastError() const {
  if (!source_status_.ok()) return source_status_;
  const char* const cause = archive_error_string(archive_.get());
  if (cause == nullptr) return absl::DataLossError(kCorruptDataMessage);
  return absl::DataLossError(
      absl::StrCat(kCorruptDataMessage, " (", EscapeControlCharacters(cause), ")"));
}

}  // namespace sparsewire::formats
