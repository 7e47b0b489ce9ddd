// Binds the RPC port, and accepts its connections.
#include "server/rpc/listener.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <chrono>
#include <system_error>
#include <utility>

#include "absl/strings/str_cat.h"
#include "server/clock.h"
#include "server/telemetry/log.h"

namespace sparsewire::server {
namespace {

// File descriptors that RPC connections may not use, so that the metrics port and reads of /proc
// keep working.
constexpr rlim_t kReservedDescriptors = 64;

// A failed accept() leaves the connection in the backlog, so an immediate retry would spin.
constexpr std::chrono::milliseconds kAcceptRetryDelay{50};

constexpr Seconds kWarningInterval{10};

void SetSocketOption(int fd, int level, int option, int value) {
  setsockopt(fd, level, option, &value, sizeof(value));
}

// The kernel assigns the lowest free descriptor, so `fd` is in the reserved range only if all lower
// ones are in use.
bool IsReservedDescriptor(int fd) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  return static_cast<rlim_t>(fd) >=
         limit.rlim_cur - std::min(kReservedDescriptors, limit.rlim_cur / 4);
}

absl::Status MakeListenError(const wire::Address& address, int error) {
  return absl::UnavailableError(absl::StrCat("cannot listen on ", address.ToString(), ": ",
                                             std::generic_category().message(error)));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Listener>> Listener::Bind(const wire::Address& address) {
  wire::Address bind_address = address;
  if (address.IsWildcard()) bind_address.host = wire::Socket(AF_INET6).fd() >= 0 ? "::" : "0.0.0.0";
  std::optional<wire::SocketAddress> local = wire::SocketAddress::FromNumeric(bind_address);
  if (!local) return MakeListenError(address, EINVAL);
  wire::Socket socket(local->storage.ss_family);
  if (socket.fd() < 0) return MakeListenError(address, errno);
  // A restarted server must be able to bind while its old connections are in TIME_WAIT.
  SetSocketOption(socket.fd(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (local->storage.ss_family == AF_INET6) {
    SetSocketOption(socket.fd(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  }
  if (bind(socket.fd(), local->data(), local->size) != 0 || listen(socket.fd(), SOMAXCONN) != 0 ||
      getsockname(socket.fd(), local->data(), &local->size) != 0) {
    return MakeListenError(address, errno);
  }
  const int port = wire::ToAddress(local->data(), local->size).port;
  return std::make_unique<Listener>(std::move(socket), wire::Address{address.host, port});
}

Listener::Listener(wire::Socket socket, wire::Address address)
    : socket_(std::move(socket)), address_(std::move(address)) {}

void Listener::Start(ConnectionHandler handler) {
  thread_ = std::jthread([this, handler = std::move(handler)](const std::stop_token& stop) {
    AcceptConnections(stop, handler);
  });
}

void Listener::Stop() {
  if (!thread_.joinable()) return;
  thread_.request_stop();
  shutdown(socket_.fd(), SHUT_RDWR);  // Wakes poll(), and refuses further connections.
  thread_.join();
}

void Listener::AcceptConnections(const std::stop_token& stop,
                                 const ConnectionHandler& handler) const {
  TimePoint next_warning_time;
  const auto log_warning = [&](int error) {
    if (Clock::now() < next_warning_time) return;
    next_warning_time = Clock::now() + kWarningInterval;
    LogLine("connection_rejected")
        .AddText("error", std::generic_category().message(error))
        .Write(Severity::kWarning);
  };
  while (true) {
    pollfd listener{.fd = socket_.fd(), .events = POLLIN};
    poll(&listener, 1, /*timeout=*/-1);
    if (stop.stop_requested()) return;
    const int fd = accept4(socket_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (fd < 0) {
      if (errno == EAGAIN || errno == ECONNABORTED || stop.stop_requested()) continue;
      log_warning(errno);
      std::this_thread::sleep_for(kAcceptRetryDelay);
    } else if (IsReservedDescriptor(fd)) {
      close(fd);
      log_warning(EMFILE);
    } else {
      SetSocketOption(fd, IPPROTO_TCP, TCP_NODELAY, 1);
      handler(socket_.fd(), fd);
    }
  }
}

}  // namespace sparsewire::server
