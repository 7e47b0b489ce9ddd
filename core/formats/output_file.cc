// Output through libarchive, to a temporary file or an open descriptor.
#include "core/formats/output_file.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <filesystem>
#include <optional>
#include <random>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/formats/messages.h"

namespace sparsewire::formats {
namespace {

namespace fs = std::filesystem;

struct Compression {
  absl::string_view suffix;
  int (*add_filter)(archive*);
};

constexpr std::array<Compression, 4> kCompressions = {{{".gz", archive_write_add_filter_gzip},
                                                       {".bz2", archive_write_add_filter_bzip2},
                                                       {".xz", archive_write_add_filter_xz},
                                                       {".zst", archive_write_add_filter_zstd}}};

constexpr int kMaxSymbolicLinks = 40;  // Linux's limit for one path.

fs::path GetDirectory(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// A link such as /proc/PID/fd/N denotes an open file, not the path that readlink() returns.
bool IsInProcFilesystem(const fs::path& path) {
  struct statfs filesystem{};
  return statfs(GetDirectory(path).c_str(), &filesystem) == 0 &&
         filesystem.f_type == PROC_SUPER_MAGIC;
}

// Follows the last component of `path` until it is not a symbolic link or is in /proc. The result
// need not exist.
fs::path FollowSymbolicLinks(fs::path path) {
  for (int i = 0; i < kMaxSymbolicLinks && !IsInProcFilesystem(path); ++i) {
    std::error_code not_a_link;
    const fs::path target = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

// Returns the descriptor of this process that `path` denotes, if any.
std::optional<int> FindOwnDescriptor(const std::string& path) {
  if (path == "-" || path == "/dev/stdout") return STDOUT_FILENO;
  const fs::path target = FollowSymbolicLinks(path);
  for (const char* directory : {"/proc/self/fd", "/proc/thread-self/fd"}) {
    std::error_code error;
    int descriptor = 0;
    if (fs::equivalent(GetDirectory(target), directory, error) &&
        absl::SimpleAtoi(target.filename().string(), &descriptor)) {
      return descriptor;
    }
  }
  return std::nullopt;
}

}  // namespace

bool IsStandardOutput(const std::string& path) { return FindOwnDescriptor(path) == STDOUT_FILENO; }

absl::string_view RemoveCompressionSuffix(absl::string_view path) {
  for (const Compression& compression : kCompressions) {
    if (absl::EndsWithIgnoreCase(path, compression.suffix)) {
      return path.substr(0, path.size() - compression.suffix.size());
    }
  }
  return path;
}

absl::StatusOr<std::unique_ptr<OutputFile>> OutputFile::Create(const std::string& path,
                                                               Container container) {
  std::unique_ptr<OutputFile> file(new OutputFile(path));
  RETURN_IF_ERROR(file->OpenDescriptor());
  RETURN_IF_ERROR(file->OpenEncoder(container));
  return file;
}

OutputFile::OutputFile(std::string path) : path_(std::move(path)), encoder_(archive_write_new()) {}

OutputFile::~OutputFile() {
  // Closed first, so that the encoder cannot append a valid trailer to incomplete output.
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
  archive_write_free(encoder_);
  if (!temporary_path_.empty()) unlink(temporary_path_.c_str());
}

absl::Status OutputFile::OpenDescriptor() {
  if (const std::optional<int> descriptor = FindOwnDescriptor(path_)) {
    // A duplicate shares the file offset and O_APPEND, which reopening the path would not.
    descriptor_ = fcntl(*descriptor, F_DUPFD_CLOEXEC, 0);
    if (descriptor_ < 0) return MakeError(errno);
    const bool is_read_only = (fcntl(descriptor_, F_GETFL) & O_ACCMODE) == O_RDONLY;
    return is_read_only ? MakeError(EBADF) : absl::OkStatus();
  }
  // stat() also fails for a cycle of links, and for a link that fs.protected_symlinks forbids.
  struct stat existing{};
  replaces_file_ = stat(path_.c_str(), &existing) == 0;
  if (!replaces_file_ && errno != ENOENT) return MakeError(errno);
  const fs::path target = FollowSymbolicLinks(path_);
  if (!target.has_filename()) return MakeError(replaces_file_ ? EISDIR : ENOENT);
  if (replaces_file_ && (!S_ISREG(existing.st_mode) || IsInProcFilesystem(target))) {
    replaces_file_ = false;
    descriptor_ = open(path_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
    return descriptor_ < 0 ? MakeError(errno) : absl::OkStatus();
  }
  // rename() would ignore the write protection of the existing file.
  if (replaces_file_ && access(path_.c_str(), W_OK) != 0) return MakeError(errno);
  // Absolute, in case the working directory changes before Commit().
  std::error_code error;
  target_path_ = fs::absolute(target, error);
  if (error) return MakeError(error.value());
  const std::string temporary_path =
      GetDirectory(target_path_) / absl::StrCat(".sparsewire-", absl::Hex(std::random_device()()));
  const mode_t mode = replaces_file_ ? existing.st_mode & ACCESSPERMS : DEFFILEMODE;
  descriptor_ = open(temporary_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  if (descriptor_ < 0) return MakeError(errno);
  temporary_path_ = temporary_path;
  // open() applied the umask to `mode`.
  if (replaces_file_ && fchmod(descriptor_, mode) != 0) return MakeError(errno);
  return absl::OkStatus();
}

absl::Status OutputFile::OpenEncoder(Container container) {
  for (const auto& [suffix, add_filter] : kCompressions) {
    if (absl::EndsWithIgnoreCase(path_, suffix)) add_filter(encoder_);
  }
  if (container == Container::kZip) {
    archive_write_set_format_zip(encoder_);
    // Higher deflate levels are several times slower and gain little on binary arrays.
    archive_write_set_format_option(encoder_, "zip", "compression-level", "1");
  } else {
    archive_write_set_format_raw(encoder_);
  }
  archive_write_set_bytes_per_block(encoder_, 0);  // Disables buffering and padding.
  if (archive_write_open(encoder_, this, nullptr, WriteBlock, nullptr) != ARCHIVE_OK) {
    return MakeError(archive_errno(encoder_));
  }
  // The raw format has one member, and ignores its name and size.
  return container == Container::kZip ? absl::OkStatus() : StartMember("", 0);
}

absl::Status OutputFile::StartMember(const std::string& name, int64_t size) {
  const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(),
                                                                            archive_entry_free);
  archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
  archive_entry_set_pathname(entry.get(), name.c_str());
  archive_entry_set_size(entry.get(), size);
  if (archive_write_header(encoder_, entry.get()) == ARCHIVE_OK) return absl::OkStatus();
  return MakeError(archive_errno(encoder_));
}

absl::Status OutputFile::Write(absl::string_view bytes) {
  if (archive_write_data(encoder_, bytes.data(), bytes.size()) >= 0) return absl::OkStatus();
  return MakeError(archive_errno(encoder_));
}

absl::Status OutputFile::Commit() {
  if (archive_write_close(encoder_) != ARCHIVE_OK) return MakeError(archive_errno(encoder_));
  // Without this, a power failure could lose both the old and the new content.
  if (replaces_file_ && fdatasync(descriptor_) != 0) return MakeError(errno);
  if (close(std::exchange(descriptor_, -1)) != 0) return MakeError(errno);
  if (!temporary_path_.empty() && rename(temporary_path_.c_str(), target_path_.c_str()) != 0) {
    return MakeError(errno);
  }
  temporary_path_.clear();
  return absl::OkStatus();
}

ssize_t OutputFile::WriteBlock(archive* encoder, void* output_file, const void* block,
                               size_t size) {
  const int descriptor = static_cast<OutputFile*>(output_file)->descriptor_;
  if (descriptor < 0) return static_cast<ssize_t>(size);  // Discarded; see the destructor.
  const ssize_t count = TEMP_FAILURE_RETRY(write(descriptor, block, size));
  if (count < 0) archive_set_error(encoder, errno, "write() failed");
  return count;
}

absl::Status OutputFile::MakeError(int error_number) const {
  const std::string name = path_ == "-" ? "standard output" : EscapeControlCharacters(path_);
  // libarchive's internal errors have no errno value.
  return absl::ErrnoToStatus(error_number > 0 ? error_number : EIO, "cannot write " + name);
}

}  // namespace sparsewire::formats
