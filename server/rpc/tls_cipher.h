// Selects the fastest TLS 1.3 cipher suite for this processor, and reports the negotiated one.
//
// gRPC exposes neither its SSL_CTX nor the cipher suite of a connection. These functions therefore
// act on every TLS server connection of the process, through OpenSSL's callbacks.
#pragma once

#include <string>

namespace sparsewire::server {

// Returns OpenSSL's description of the processor extensions that it uses.
std::string GetOpenSslCpuInfo();

// Returns whether the processor has AES instructions that OpenSSL uses.
bool HasAesInstructions();

// Call once, before gRPC creates its server credentials. With `prefer_chacha`, the server selects
// ChaCha20-Poly1305 if both OpenSSL's configuration and the client enable it. No suite is added or
// removed.
void InstallCipherCallbacks(bool prefer_chacha);

// Returns the cipher suite of the open TLS connections, or a comma-separated list if they differ.
// Empty without TLS.
std::string GetNegotiatedCiphers();

}  // namespace sparsewire::server
