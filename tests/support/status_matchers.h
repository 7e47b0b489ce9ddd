// GoogleTest predicates for absl::Status and absl::StatusOr.
#pragma once

#include <gtest/gtest.h>

#include <initializer_list>

#include "absl/status/statusor.h"
#include "absl/strings/match.h"

namespace sparsewire {

inline ::testing::AssertionResult Contains(absl::string_view text, absl::string_view substring) {
  if (absl::StrContains(text, substring)) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "no \"" << substring << "\" in: " << text;
}

// Succeeds if `status` has `code` and its message contains each of `substrings`.
template <typename... Strings>
::testing::AssertionResult HasStatus(const absl::Status& status, absl::StatusCode code,
                                     const Strings&... substrings) {
  if (status.code() != code) {
    return ::testing::AssertionFailure() << "expected " << code << ", got " << status;
  }
  for (const auto substring : std::initializer_list<absl::string_view>{substrings...}) {
    if (auto result = Contains(status.message(), substring); !result) return result;
  }
  return ::testing::AssertionSuccess();
}

template <typename T, typename... Strings>
::testing::AssertionResult HasStatus(const absl::StatusOr<T>& result, absl::StatusCode code,
                                     const Strings&... substrings) {
  return HasStatus(result.status(), code, substrings...);
}

}  // namespace sparsewire
