// Sets the TLS cipher preference, and records the negotiated cipher suite.
#include "server/rpc/tls_cipher.h"

#include <openssl/crypto.h>
#include <openssl/ssl.h>

#include <map>
#include <mutex>
#include <ranges>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_join.h"

namespace sparsewire::server {
namespace {

struct CipherState {
  bool prefer_chacha = false;
  int cipher_name_index = -1;  // The SSL ex_data slot with a connection's cipher suite name.
  std::mutex mutex;
  std::map<std::string, int> connection_counts;  // By cipher suite name.
};

// Never destroyed, because gRPC may close connections during exit.
CipherState& GetState() {
  static auto* const state = new CipherState;
  return *state;
}

void CountConnection(const char* cipher_name, int change) {
  CipherState& state = GetState();
  const std::scoped_lock lock(state.mutex);
  if ((state.connection_counts[cipher_name] += change) == 0) {
    state.connection_counts.erase(cipher_name);
  }
}

// Moves ChaCha20-Poly1305 to the front of the enabled TLS 1.3 suites.
void PreferChacha(SSL* ssl) {
  std::vector<std::string> suites;
  const STACK_OF(SSL_CIPHER)* ciphers = SSL_get_ciphers(ssl);
  for (int i = 0; i < sk_SSL_CIPHER_num(ciphers); ++i) {
    const SSL_CIPHER* cipher = sk_SSL_CIPHER_value(ciphers, i);
    const bool is_tls13 = SSL_CIPHER_get_kx_nid(cipher) == NID_kx_any;
    const bool is_chacha = SSL_CIPHER_get_cipher_nid(cipher) == NID_chacha20_poly1305;
    if (is_tls13) {
      suites.emplace(is_chacha ? suites.begin() : suites.end(), SSL_CIPHER_get_name(cipher));
    }
  }
  SSL_set_ciphersuites(ssl, absl::StrJoin(suites, ":").c_str());
  SSL_set_options(ssl, SSL_OP_CIPHER_SERVER_PREFERENCE);
}

void HandleHandshakeEvent(const SSL* ssl, int event, int /*result*/) {
  const int index = GetState().cipher_name_index;
  if ((event & SSL_CB_HANDSHAKE_DONE) == 0 || SSL_get_ex_data(ssl, index) != nullptr) return;
  const char* cipher_name = SSL_get_cipher_name(ssl);  // A string with static lifetime.
  if (SSL_set_ex_data(const_cast<SSL*>(ssl), index, const_cast<char*>(cipher_name)) == 1) {
    CountConnection(cipher_name, 1);
  }
}

int HandleClientHello(SSL* ssl, int* /*alert*/, void* /*argument*/) {
  if (GetState().prefer_chacha) PreferChacha(ssl);
  SSL_set_info_callback(ssl, HandleHandshakeEvent);  // Replaces gRPC's, which only traces.
  return SSL_CLIENT_HELLO_SUCCESS;
}

}  // namespace

std::string GetOpenSslCpuInfo() { return OpenSSL_version(OPENSSL_CPU_INFO); }

bool HasAesInstructions() {
#if defined(__riscv)
  // OpenSSL lists the extensions that it uses: Zkne is scalar AES, and Zvkned is vector AES.
  const std::string extensions = GetOpenSslCpuInfo();
  return absl::StrContains(extensions, "_ZKNE") || absl::StrContains(extensions, "_ZVKNED");
#elif defined(__x86_64__)
  return __builtin_cpu_supports("aes");
#else
  return true;  // Leaves the choice to the client.
#endif
}

void InstallCipherCallbacks(bool prefer_chacha) {
  // OpenSSL calls an ex_data slot's functions when it creates or frees any object of that class.
  const auto handle_new_context = [](void* context, void*, CRYPTO_EX_DATA*, int, long, void*) {
    SSL_CTX_set_client_hello_cb(static_cast<SSL_CTX*>(context), HandleClientHello, nullptr);
  };
  const auto handle_freed_connection = [](void*, void* name, CRYPTO_EX_DATA*, int, long, void*) {
    if (name != nullptr) CountConnection(static_cast<const char*>(name), -1);
  };
  GetState().prefer_chacha = prefer_chacha;
  GetState().cipher_name_index =
      SSL_get_ex_new_index(0, nullptr, nullptr, nullptr, handle_freed_connection);
  SSL_CTX_get_ex_new_index(0, nullptr, handle_new_context, nullptr, nullptr);
}

std::string GetNegotiatedCiphers() {
  CipherState& state = GetState();
  const std::scoped_lock lock(state.mutex);
  const auto names = std::views::keys(state.connection_counts);
  return absl::StrJoin(names.begin(), names.end(), ", ");
}

}  // namespace sparsewire::server
