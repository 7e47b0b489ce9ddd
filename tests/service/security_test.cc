// Tests TLS, mutual TLS and tokens, with the files that deploy/make-certs creates.
#include <unistd.h>

#include <filesystem>
#include <fstream>

#include "tests/service/fixture.h"

namespace sparsewire {
namespace {

using enum absl::StatusCode;

// A temporary directory with one CA's certificates, keys and token.
class Certificates {
 public:
  explicit Certificates(const std::string& name)
      : directory_(std::filesystem::temp_directory_path() /
                   ("sparsewire " + name + " " + std::to_string(getpid()))) {
    Process script({SPARSEWIRE_MAKE_CERTS, directory_, "board.test", "127.0.0.2"});
    EXPECT_EQ(script.Wait(), 0) << script.output();
  }
  ~Certificates() { std::filesystem::remove_all(directory_); }

  std::string operator[](const char* file) const { return directory_ / file; }

 private:
  std::filesystem::path directory_;
};

class SecurityTest : public ::testing::Test {
 protected:
  std::vector<std::string> AddTlsFlags(std::vector<std::string> flags = {}) const {
    flags.insert(flags.end(),
                 {"--tls-cert", trusted_["server.pem"], "--tls-key", trusted_["server.key"]});
    return flags;
  }

  static absl::Status Multiply(const ServerProcess& server, ClientOptions options) {
    options.max_attempts = 3;  // A retry repeats a diagnosis whose timeout has expired.
    const auto client = Client::Connect(server.address(), options);
    if (!client.ok()) return client.status();
    const CsrMatrix a = MakeRandomMatrix(10'000, 10'000, 3);
    return client->SpGEMM(a, a).status();
  }

  static ::testing::AssertionResult FailsToStart(std::vector<std::string> flags,
                                                 const char* expected_error) {
    flags.insert(flags.end(), {"--metrics-listen", "off"});
    Process server(MakeServerCommand(flags));
    if (server.Wait() == 0) return ::testing::AssertionFailure() << "the server exited with 0";
    return Contains(server.output(), expected_error);
  }

  const Certificates trusted_{"trusted"};
  const Certificates untrusted_{"untrusted"};
};

TEST_F(SecurityTest, TlsAuthenticatesTheServer) {
  const ServerProcess server(AddTlsFlags());
  const std::string ca = trusted_["ca.pem"];
  EXPECT_EQ(Multiply(server, {.tls_ca_file = ca}), absl::OkStatus());
  EXPECT_EQ(Multiply(server, {.tls_ca_file = ca, .tls_server_name = "board.test"}),
            absl::OkStatus());
  EXPECT_TRUE(HasStatus(Multiply(server, {.tls_ca_file = ca, .tls_server_name = "other.test"}),
                        kUnauthenticated, "is for another name"));
  EXPECT_TRUE(HasStatus(Multiply(server, {.tls_ca_file = untrusted_["ca.pem"]}), kUnauthenticated,
                        "not trusted"));
  EXPECT_TRUE(HasStatus(Multiply(server, {}), kUnavailable, "if the server uses TLS"));
}

TEST_F(SecurityTest, EachAuthenticationFailureHasItsOwnReason) {
  const std::string ca = trusted_["ca.pem"];
  const ServerProcess server(AddTlsFlags({"--token-file", trusted_["token"]}));
  const std::vector<std::pair<ClientOptions, const char*>> cases = {
      {{.tls_ca_file = ca}, "TOKEN_MISSING"},
      {{.tls_ca_file = ca, .token_file = untrusted_["token"]}, "TOKEN_INVALID"},
      {{.tls_ca_file = ca, .tls_server_name = "other.test"}, "CERTIFICATE_NAME_MISMATCH"},
      {{.tls_ca_file = ca, .tls_server_name = "127.0.0.9"}, "CERTIFICATE_NAME_MISMATCH"},
      {{.tls_ca_file = untrusted_["ca.pem"]}, "CERTIFICATE_UNTRUSTED"},
      {{.tls = true}, "CERTIFICATE_UNTRUSTED"}};
  for (const auto& [options, reason] : cases) {
    EXPECT_TRUE(HasReason(Multiply(server, options), kUnauthenticated, reason));
  }
  EXPECT_TRUE(HasReason(Multiply(GetSharedService().server, {.tls = true}), kUnauthenticated,
                        "TLS_HANDSHAKE_FAILED"));
}

TEST_F(SecurityTest, AnExpiredCertificateIsReportedWithTheClock) {
  const std::string expired = trusted_["expired.pem"];
  Process openssl({"openssl", "x509", "-in", trusted_["server.pem"], "-signkey",
                   trusted_["server.key"], "-clrext", "-subj", "/CN=expired.test", "-days", "0",
                   "-out", expired});
  ASSERT_EQ(openssl.Wait(), 0) << openssl.output();
  const ServerProcess server({"--tls-cert", expired, "--tls-key", trusted_["server.key"]});
  absl::Status status;
  ASSERT_TRUE(WaitUntil([&] {
    return !(status = Multiply(server, {.tls_ca_file = expired, .tls_server_name = "expired.test"}))
                .ok();
  }));
  EXPECT_TRUE(HasReason(status, kUnauthenticated, "CERTIFICATE_DATES_INVALID"));
  EXPECT_TRUE(Contains(status.message(), "clock"));
}

TEST_F(SecurityTest, TheCertificateListsTheServersIpAddress) {
  const ServerProcess server(AddTlsFlags({"--listen", "127.0.0.2:0"}));
  EXPECT_EQ(Multiply(server, {.tls_ca_file = trusted_["ca.pem"]}), absl::OkStatus());
}

TEST_F(SecurityTest, MutualTlsAuthenticatesTheClient) {
  const ServerProcess server(AddTlsFlags({"--tls-client-ca", trusted_["ca.pem"]}));
  const auto multiply_with_certificate = [&](const std::string& certificate,
                                             const std::string& key) {
    return Multiply(
        server,
        {.tls_ca_file = trusted_["ca.pem"], .tls_cert_file = certificate, .tls_key_file = key});
  };
  EXPECT_EQ(multiply_with_certificate(trusted_["client.pem"], trusted_["client.key"]),
            absl::OkStatus());
  EXPECT_TRUE(
      HasStatus(multiply_with_certificate("", ""), kUnauthenticated, "needs a client certificate"));
  EXPECT_TRUE(Contains(
      multiply_with_certificate(untrusted_["client.pem"], untrusted_["client.key"]).message(),
      "certificate"));
  EXPECT_TRUE(Contains(
      multiply_with_certificate(trusted_["client.pem"], untrusted_["client.key"]).message(),
      "is not the key of"));
  EXPECT_EQ(server.ReadMetric("sparsewire_selections_total"), 1);
}

TEST_F(SecurityTest, EveryMethodRequiresTheTokenAndItIsNotLogged) {
  std::ofstream(trusted_["token"]) << "s3cret\n";
  std::ofstream(trusted_["saved on windows"]) << "\xEF\xBB\xBFs3cret \r\n\r\n";
  const ServerProcess server(AddTlsFlags({"--token-file", trusted_["token"]}));
  const std::string ca = trusted_["ca.pem"];
  EXPECT_EQ(Multiply(server, {.tls_ca_file = ca, .token_file = trusted_["saved on windows"]}),
            absl::OkStatus());
  EXPECT_TRUE(HasStatus(Multiply(server, {.tls_ca_file = ca, .token_file = untrusted_["token"]}),
                        kUnauthenticated, "not the one"));

  const Client tokenless_client =
      GetValueOrThrow(Client::Connect(server.address(), {.tls_ca_file = ca}));
  const CsrMatrix a = MakeOnes(1, 1);
  for (const absl::Status& status :
       {tokenless_client.SpGEMM(a, a).status(), tokenless_client.Estimate({a, a}).status(),
        tokenless_client.Analyze({a, a}).status(), tokenless_client.Store(a).status(),
        tokenless_client.Find("x").status(),
        tokenless_client.SpMM(a, MakeRandomVectors(1, 1).view()).status(),
        tokenless_client.RunMicrobenchmarks().status(), tokenless_client.List().status(),
        tokenless_client.Info().status(), tokenless_client.Tune().status()}) {
    EXPECT_TRUE(HasStatus(status, kUnauthenticated, "needs a token"));
  }
  EXPECT_FALSE(Contains(server.output(), "s3cret"));
}

TEST_F(SecurityTest, TheTokenIsNotSentToAPlaintextServer) {
  const ServerProcess server;
  EXPECT_TRUE(HasStatus(
      Multiply(server, {.tls_ca_file = trusted_["ca.pem"], .token_file = trusted_["token"]}),
      kUnauthenticated, "that the server uses TLS"));
  EXPECT_EQ(server.ReadMetric("sparsewire_calls_total"), 0);
}

TEST_F(SecurityTest, TheHealthCheckNeedsNoCredentials) {
  const ServerProcess server(
      AddTlsFlags({"--tls-client-ca", trusted_["ca.pem"], "--token-file", trusted_["token"]}));
  const auto [exit_code, output] =
      RunHealthCheck({"--listen", server.address(), "--tls-cert", trusted_["server.pem"]});
  EXPECT_EQ(exit_code, 0) << output;
}

TEST_F(SecurityTest, RejectsANonLoopbackAddressWithoutAuthentication) {
  EXPECT_TRUE(FailsToStart({"--listen", "0.0.0.0:0"}, "--insecure"));
  EXPECT_TRUE(FailsToStart({"--listen", "[::]:0"}, "--insecure"));
  EXPECT_TRUE(FailsToStart({"--listen", ":0"}, "HOST:PORT"));
  EXPECT_TRUE(FailsToStart(AddTlsFlags({"--listen", "0.0.0.0:0"}), "--insecure"));
  EXPECT_TRUE(FailsToStart({"--token-file", trusted_["token"]}, "need TLS"));
}

TEST_F(SecurityTest, ErrorsNameTheInvalidFile) {
  std::ofstream(trusted_["empty"]) << "\n";
  EXPECT_TRUE(FailsToStart(AddTlsFlags({"--token-file", trusted_["empty"]}),
                           "empty must contain one token"));
  EXPECT_TRUE(FailsToStart(AddTlsFlags({"--tls-client-ca", trusted_["empty"]}),
                           "empty contains no certificate"));
  EXPECT_TRUE(FailsToStart({"--listen", "127.0.0.1:0", "--tls-cert", trusted_["server.pem"],
                            "--tls-key", untrusted_["server.key"]},
                           "server.key is not the key of"));
  EXPECT_TRUE(HasStatus(Client::Connect("127.0.0.1:50051", {.tls_ca_file = trusted_["absent"]}),
                        kInvalidArgument, "absent: No such file"));
}

}  // namespace
}  // namespace sparsewire
