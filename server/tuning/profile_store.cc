// Names and writes the profile files of --state-dir.
#include "server/tuning/profile_store.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"

namespace sparsewire::server {

std::string GetProfilePath(const Config& config, const MachineInfo& machine) {
  constexpr size_t kMaxModelLength = 128;  // A file name has at most 255 bytes.
  std::string name =
      absl::StrCat("profile ", machine.version, " ", machine.cpu_model.substr(0, kMaxModelLength),
                   " ", machine.isa, " vlen", machine.vlen, " threads", config.threads,
                   config.emulated ? " emulated" : "");
  for (char& c : name) c = absl::ascii_isalnum(c) || c == '.' ? absl::ascii_tolower(c) : ' ';
  return std::filesystem::path(config.state_dir) /
         (absl::StrJoin(absl::StrSplit(name, ' ', absl::SkipEmpty()), "-") + ".json");
}

absl::Status WriteProfileFile(const std::string& path, const std::string& json) {
  const auto make_error = [&](int error_number) {
    return absl::ErrnoToStatus(error_number, absl::StrCat("cannot write ", path));
  };
  std::error_code error;
  std::filesystem::create_directories(std::filesystem::path(path).parent_path(), error);
  if (error) return make_error(error.value());
  std::string temporary_path = path + ".XXXXXX";
  const int descriptor = mkostemp(temporary_path.data(), O_CLOEXEC);
  if (descriptor < 0) return make_error(errno);
  const absl::Cleanup cleanup = [&] {
    close(descriptor);
    unlink(temporary_path.c_str());  // It no longer exists after a successful rename.
  };
  for (absl::string_view remaining = json; !remaining.empty();) {
    const ssize_t written_bytes = write(descriptor, remaining.data(), remaining.size());
    if (written_bytes < 0) return make_error(errno);
    remaining.remove_prefix(written_bytes);
  }
  fchmod(descriptor, 0644);  // A profile is no secret. Some file systems have no permissions.
  // Without fsync(), a power loss could leave an empty file under the final name.
  if (fsync(descriptor) != 0 || std::rename(temporary_path.c_str(), path.c_str()) != 0) {
    return make_error(errno);
  }
  return absl::OkStatus();
}

}  // namespace sparsewire::server
