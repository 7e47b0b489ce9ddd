// A DNS server on a loopback port, whose A records a test can change.
#pragma once

#include <arpa/inet.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cstring>
#include <mutex>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>
#include <vector>

namespace sparsewire {

// Answers every name with the same addresses and a TTL of 0, in the message format of RFC 1035.
class MockDnsServer {
 public:
  MockDnsServer() {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    if (bind(fd_, reinterpret_cast<sockaddr*>(&address), size) != 0 ||
        getsockname(fd_, reinterpret_cast<sockaddr*>(&address), &size) != 0) {
      throw std::runtime_error("cannot bind the mock DNS server");
    }
    port_ = ntohs(address.sin_port);
    thread_ = std::thread([this] { AnswerQueries(); });
  }

  ~MockDnsServer() {
    shutdown(fd_, SHUT_RDWR);  // Makes recvfrom() return 0.
    thread_.join();
    close(fd_);
  }

  // Returns a client address that resolves `host_and_port` through this server.
  std::string MakeTarget(const std::string& host_and_port) const {
    return "dns://127.0.0.1:" + std::to_string(port_) + "/" + host_and_port;
  }

  void SetAddresses(std::vector<std::string> ipv4_addresses) {
    const std::scoped_lock lock(mutex_);
    addresses_ = std::move(ipv4_addresses);
  }

 private:
  static constexpr size_t kHeaderBytes = 12;

  void AnswerQueries() {
    while (true) {
      std::array<char, 512> query{};
      sockaddr_in peer{};
      socklen_t size = sizeof(peer);
      auto* const peer_address = reinterpret_cast<sockaddr*>(&peer);
      if (recvfrom(fd_, query.data(), query.size() - 1, 0, peer_address, &size) <= 0) return;
      const std::string reply = MakeReply(query.data());
      sendto(fd_, reply.data(), reply.size(), 0, peer_address, size);
    }
  }

  std::string MakeReply(const char* query) {
    // The question is a zero-terminated name, a 16-bit type and a 16-bit class.
    const size_t type_offset = kHeaderBytes + std::strlen(query + kHeaderBytes) + 1;
    std::string reply(query, type_offset + 4);
    reply.replace(2, 2, "\x81\x80");                // Flags: a recursive response without error.
    reply.replace(6, 6, 6, '\0');                   // The counts of the three record sections.
    if (query[type_offset + 1] != 1) return reply;  // Not type A.
    const std::scoped_lock lock(mutex_);
    reply[7] = static_cast<char>(addresses_.size());
    for (const std::string& text : addresses_) {
      // A pointer to the question's name, type A, class IN, TTL 0, and a data length of 4.
      reply.append("\xC0\x0C\0\1\0\1\0\0\0\0\0\4", 12);
      const in_addr_t address = inet_addr(text.c_str());
      reply.append(reinterpret_cast<const char*>(&address), sizeof(address));
    }
    return reply;
  }

  const int fd_ = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
  int port_ = 0;
  std::mutex mutex_;
  std::vector<std::string> addresses_;
  std::thread thread_;
};

}  // namespace sparsewire
