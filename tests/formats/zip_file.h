// Creates zip archives for the tests of the file readers.
#pragma once

#include <gtest/gtest.h>

#include <string>
#include <utility>
#include <vector>

#include "core/formats/output_file.h"

namespace sparsewire::testing {

using ZipMembers = std::vector<std::pair<std::string, std::string>>;  // Names and contents.

inline void WriteZipFile(const std::string& path, const ZipMembers& members) {
  const auto file = formats::OutputFile::Create(path, formats::OutputFile::Container::kZip).value();
  for (const auto& [name, content] : members) {
    ASSERT_TRUE(file->StartMember(name, std::ssize(content)).ok());
    ASSERT_TRUE(file->Write(content).ok());
  }
  ASSERT_TRUE(file->Commit().ok());
}

}  // namespace sparsewire::testing
