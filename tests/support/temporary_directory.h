// File helpers for tests: a temporary directory, and a reader for the index of a sample directory.
#pragma once

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace sparsewire::testing {

inline std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), {}};
}

// A new, empty directory that is removed with its contents on destruction.
class TemporaryDirectory {
 public:
  TemporaryDirectory() : path_(std::filesystem::temp_directory_path() / "sparsewire-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) std::abort();
  }
  TemporaryDirectory(const TemporaryDirectory&) = delete;
  TemporaryDirectory& operator=(const TemporaryDirectory&) = delete;
  ~TemporaryDirectory() { std::filesystem::remove_all(path_); }

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

  // Writes the file `name`, creating its parent directories, and returns its path.
  std::string Write(const std::string& name, const std::string& bytes) const {
    std::filesystem::create_directories(std::filesystem::path(*this / name).parent_path());
    std::ofstream(*this / name, std::ios::binary) << bytes;
    return *this / name;
  }

  int64_t CountFiles() const {
    return std::distance(std::filesystem::directory_iterator(path_), {});
  }

 private:
  std::string path_;
};

// Returns the rows of `directory`/INDEX.tsv, each as a map from column name to cell.
inline std::vector<std::map<std::string, std::string>> ReadIndex(const std::string& directory) {
  const std::vector<std::string> lines =
      absl::StrSplit(ReadFile(directory + "/INDEX.tsv"), '\n', absl::SkipEmpty());
  std::vector<std::map<std::string, std::string>> rows;
  for (size_t line = 1; line < lines.size(); ++line) {
    const std::vector<std::string> names = absl::StrSplit(lines[0], '\t');
    const std::vector<std::string> cells = absl::StrSplit(lines[line], '\t');
    rows.emplace_back();
    for (size_t i = 0; i < cells.size(); ++i) rows.back()[names.at(i)] = cells[i];
  }
  return rows;
}

}  // namespace sparsewire::testing
