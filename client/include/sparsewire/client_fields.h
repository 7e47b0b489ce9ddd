// The field lists of the structs in client.h. sparsewire/fields.h explains how to add a field.
#pragma once

#include <tuple>

#include "sparsewire/client.h"
#include "sparsewire/fields.h"

namespace sparsewire {

template <>
struct Fields<ClientOptions> {
  using S = ClientOptions;
  static constexpr std::tuple kList = {
      Field{"tls", &S::tls, "Use TLS; every other TLS or token option implies this"},
      Field{"tls_ca_file",
            &S::tls_ca_file,
            "The certificate of the CA that signed the server's certificate",
            {.cli = "tls_ca"}},
      Field{"tls_cert_file",
            &S::tls_cert_file,
            "The client's certificate, for mutual TLS",
            {.cli = "tls_cert"}},
      Field{"tls_key_file",
            &S::tls_key_file,
            "The client's private key, for mutual TLS",
            {.cli = "tls_key"}},
      Field{"tls_server_name", &S::tls_server_name,
            "The name in the server's certificate, if it differs from the address"},
      Field{"token_file", &S::token_file, "The file that contains the bearer token"},
      Field{"owner", &S::owner, "The secret under which stored objects are listed"},
      Field{"max_attempts", &S::max_attempts,
            "The maximum attempts of a call while the server is unreachable or busy"},
      Field{"max_result_bytes", &S::max_result_bytes, "Reject results larger than this"},
      Field{"compression", &S::compression, "Whether matrices are compressed on the wire"},
      Field{"single_server", &S::single_server, "Use only one of the address's servers"},
  };
};

template <>
struct Fields<ServerLimits> {
  using S = ServerLimits;
  static constexpr std::tuple kList = {
      Field{"memory_bytes",
            &S::memory_bytes,
            "The memory budget of all calls and stored objects",
            {.cli = "budget_bytes"}},
      Field{"call_memory_bytes",
            &S::call_memory_bytes,
            "The maximum memory of one call",
            {.cli = "max_call_memory_bytes"}},
      Field{"message_bytes",
            &S::message_bytes,
            "The maximum size of a request message",
            {.cli = "max_message_bytes"}},
      Field{"rows", &S::rows, "The maximum row count of a matrix", {.cli = "max_rows"}},
      Field{"cols", &S::cols, "The maximum column count of a matrix", {.cli = "max_cols"}},
      Field{"calls",
            &S::calls,
            "The maximum number of active calls, including queued ones",
            {.cli = "max_calls"}},
      Field{"queued_calls",
            &S::queued_calls,
            "The maximum number of calls that wait for memory",
            {.cli = "max_queued_calls"}},
      Field{"stored_objects",
            &S::stored_objects,
            "The maximum number of stored matrices and plans",
            {.cli = "max_stored_objects"}},
      Field{"queue_seconds",
            &S::queue_seconds,
            "The timeout of a call that waits for memory",
            {.cli = "queue_timeout_seconds"}},
      Field{"stall_seconds",
            &S::stall_seconds,
            "The timeout of a client that transfers no data",
            {.cli = "stall_timeout_seconds"}},
      Field{"store_idle_seconds",
            &S::store_idle_seconds,
            "The time after which an unused stored object expires",
            {.cli = "store_timeout_seconds"}},
  };
};

template <>
struct Fields<ServerInfo> {
  using S = ServerInfo;
  static constexpr std::tuple kList = {
      Field{"machine", &S::machine, "The processor and its SpGEMM kernels", {.flatten = true}},
      Field{"spmm_kernels", &S::spmm_kernels, "The SpMM kernels that the processor supports"},
      Field{"profile", &S::profile, "The name of the active machine profile"},
      Field{"device", &S::device, "The GPU of the backend cuda, or why it is disabled"},
      Field{"emulated", &S::emulated, "Whether the server runs under an emulator"},
      Field{"cipher", &S::cipher, "The negotiated TLS cipher suite"},
      Field{"reserved_bytes", &S::reserved_bytes, "The part of the memory budget that is in use"},
      Field{"stored_bytes", &S::stored_bytes, "The part of reserved_bytes in stored objects"},
      Field{"limits", &S::limits, "The server's limits and timeouts"},
  };
};

template <>
struct Fields<TunedProfile> {
  using S = TunedProfile;
  static constexpr std::tuple kList = {
      Field{"name", &S::name, "The profile's name, which reports show"},
      Field{"json", &S::json, "The contents of a file for --profile"},
      Field{"saved", &S::saved, "Whether the server wrote it to its state directory"},
  };
};

}  // namespace sparsewire
