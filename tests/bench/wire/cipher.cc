// Prints the bytes per second at which OpenSSL encrypts TLS records on one thread.
// usage: wire_cipher AES-256-GCM|ChaCha20-Poly1305
#include <openssl/evp.h>

#include <array>
#include <iostream>
#include <vector>

#include "core/runtime/phase_timer.h"

int main(int argc, char** argv) {
  constexpr int kRecordBytes = 16 << 10;
  constexpr int kRecordCount = 32;
  const std::array<unsigned char, 32> key{};
  std::vector<unsigned char> record(kRecordBytes);
  EVP_CIPHER_CTX* context = EVP_CIPHER_CTX_new();
  if (argc != 2 ||
      EVP_EncryptInit(context, EVP_get_cipherbyname(argv[1]), key.data(), nullptr) != 1) {
    return 2;
  }
  double seconds = 0;
  bool succeeded = true;
  for (int i = 0; i < kRecordCount; ++i) {
    const sparsewire::PhaseTimer timer(seconds);
    int size = 0;
    succeeded =
        succeeded && EVP_EncryptInit_ex(context, nullptr, nullptr, nullptr, key.data()) == 1 &&
        EVP_EncryptUpdate(context, record.data(), &size, record.data(), kRecordBytes) == 1 &&
        EVP_EncryptFinal_ex(context, record.data(), &size) == 1;
  }
  EVP_CIPHER_CTX_free(context);
  std::cout << kRecordBytes * kRecordCount / seconds << "\n";
  return succeeded ? 0 : 1;
}
