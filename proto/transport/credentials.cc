// Reads credential files, and generates random secrets.
#include "proto/transport/credentials.h"

#include <openssl/err.h>
#include <openssl/pem.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <fstream>
#include <memory>
#include <system_error>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"

namespace sparsewire::wire {
namespace {

// Several times the size of a system's CA certificate bundle.
constexpr std::streamsize kMaxFileBytes = 1 << 20;

// gRPC rejects a call whose headers exceed 8 KiB.
constexpr size_t kMaxTokenBytes = 4096;

// Returns the file's content without a UTF-8 byte-order mark.
absl::StatusOr<std::string> ReadTextFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string text(kMaxFileBytes, '\0');
  file.read(text.data(), kMaxFileBytes);
  if (!file.eof()) {
    return InvalidArgument("cannot read ", path, ": ",
                           std::generic_category().message(file.good() ? EFBIG : errno));
  }
  text.resize(file.gcount());
  return std::string(absl::StripPrefix(text, "\xEF\xBB\xBF"));
}

// Returns the first PEM object in `text` that `read` can parse, or null. Files are validated here
// because gRPC detects an invalid one only when it connects, and does not report the cause.
template <typename T>
auto ParsePem(const std::string& text, T* (*read)(BIO*, T**, pem_password_cb*, void*),
              void (*free)(T*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> source(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  const auto reject_passphrase_prompt = [](char*, int, int, void*) { return -1; };
  std::unique_ptr<T, decltype(free)> parsed(
      read(source.get(), nullptr, reject_passphrase_prompt, nullptr), free);
  ERR_clear_error();
  return parsed;
}

}  // namespace

absl::StatusOr<std::string> ReadCertificates(const std::string& path) {
  if (path.empty()) return "";
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(path));
  if (ParsePem(text, PEM_read_bio_X509, X509_free) == nullptr) {
    return InvalidArgument(path, " contains no certificate in PEM format");
  }
  return text;
}

absl::StatusOr<Identity> ReadIdentity(const std::string& certificate_path,
                                      const std::string& key_path) {
  Identity identity;
  if (key_path.empty()) return identity;
  ASSIGN_OR_RETURN(identity.certificates, ReadCertificates(certificate_path));
  ASSIGN_OR_RETURN(identity.key, ReadTextFile(key_path));
  const auto key = ParsePem(identity.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (key == nullptr) {
    return InvalidArgument(key_path, " contains no private key in PEM format without a passphrase");
  }
  const auto certificate = ParsePem(identity.certificates, PEM_read_bio_X509, X509_free);
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    ERR_clear_error();
    return InvalidArgument(key_path, " is not the key of ", certificate_path);
  }
  return identity;
}

absl::StatusOr<std::string> ReadToken(const std::string& path) {
  ASSIGN_OR_RETURN(std::string token, ReadTextFile(path));
  absl::StripAsciiWhitespace(&token);
  if (token.empty() || token.size() > kMaxTokenBytes ||
      !std::ranges::all_of(token, absl::ascii_isgraph)) {
    return InvalidArgument(path, " must contain one token: 1 to ", kMaxTokenBytes,
                           " ASCII characters without spaces");
  }
  return token;
}

std::string GenerateSecret(size_t byte_count) {
  std::string secret(byte_count, '\0');
  if (getentropy(secret.data(), byte_count) != 0) {
    throw std::system_error(errno, std::generic_category(), "getentropy");
  }
  return absl::BytesToHexString(secret);
}

}  // namespace sparsewire::wire
