// Reads TLS certificates, keys and bearer tokens from files, and generates random secrets.
// Error messages name the file and never include its content.
#pragma once

#include <cstddef>
#include <string>

#include "absl/status/statusor.h"

namespace sparsewire::wire {

// Returns the PEM text of one or more certificates, or "" if `path` is empty.
absl::StatusOr<std::string> ReadCertificates(const std::string& path);

// A certificate chain and its private key, as PEM text.
struct Identity {
  std::string certificates;
  std::string key;
};

// Reads a certificate chain and its unencrypted key, and checks that they match. Either both
// paths are empty, which returns empty strings, or neither is.
absl::StatusOr<Identity> ReadIdentity(const std::string& certificate_path,
                                      const std::string& key_path);

// Returns the file's single token, without a byte-order mark or surrounding whitespace.
absl::StatusOr<std::string> ReadToken(const std::string& path);

// Returns `byte_count` bytes from the kernel's random number generator, in hexadecimal.
std::string GenerateSecret(size_t byte_count = 16);

}  // namespace sparsewire::wire
