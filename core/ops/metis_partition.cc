// Calls METIS without letting it change the state of the process.
//
// METIS 5.1 implements error handling with signals: every call installs process-wide handlers for
// SIGABRT and SIGTERM, which longjmp() to its entry point, and an error raise()s one of them. It
// also calls srand() and rand(). Saving and restoring that state around the call is not enough,
// since other threads can receive signals and call rand() meanwhile.
//
// So METIS's imports of those four functions are redirected to the replacements below. Inside
// PartitionWithMetis() they use state that is private to the call. If the host program calls METIS
// itself, they forward to the C library.
#include "core/ops/metis_partition.h"

#include <metis.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <exception>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/runtime/import_table.h"

namespace sparsewire {
namespace {

// METIS draws a random number for about every this many vertices and edges that it visits.
constexpr int64_t kElementsPerRandomNumber = 32;

// The state of one METIS call.
struct MetisCall {
  CancellationPoller& poller;
  absl::Status cancellation_status{};
  std::exception_ptr poller_exception{};
  std::array<sighandler_t, NSIG> signal_handlers{};

  // With 128 bytes of state, random_r() generates the same sequence as glibc's rand().
  random_data generator{};
  std::array<int32_t, 32> generator_state{};
};

thread_local MetisCall* current_call = nullptr;

// Returns whether `call` must stop. An exception is stored, since it must not unwind through METIS.
bool PollCancellation(MetisCall& call) {
  current_call = nullptr;  // The callback is the host's code.
  try {
    call.cancellation_status = call.poller.AddWork(kElementsPerRandomNumber);
  } catch (...) {
    call.poller_exception = std::current_exception();
  }
  current_call = &call;
  return !call.cancellation_status.ok() || call.poller_exception != nullptr;
}

template <sighandler_t (*kLibcSignal)(int, sighandler_t)>
sighandler_t SetSignalHandler(int signal_number, sighandler_t handler) {
  if (current_call == nullptr) return kLibcSignal(signal_number, handler);
  return std::exchange(current_call->signal_handlers[signal_number], handler);
}

// METIS's handler does not return: it jumps to the entry point, which frees all memory of the call.
int RaiseSignal(int signal_number) {
  if (current_call == nullptr) return std::raise(signal_number);
  current_call->signal_handlers[signal_number](signal_number);
  return 0;
}

void SeedGenerator(unsigned seed) {
  if (current_call == nullptr) return std::srand(seed);
  srandom_r(seed, &current_call->generator);
}

// METIS calls this at every coarsening and refinement level, so it is also the cancellation point.
int GenerateRandomNumber() {
  if (current_call == nullptr) return std::rand();
  if (PollCancellation(*current_call)) RaiseSignal(SIGTERM);
  int32_t number = 0;
  random_r(&current_call->generator, &number);
  return number;
}

absl::Status RedirectMetisImports() {
  const std::array<ImportRedirect, 5> redirects = {{
      // glibc's header renames signal() to __sysv_signal() in a strict ISO C build, like Debian's.
      {"signal", reinterpret_cast<void*>(&SetSignalHandler<signal>)},
      {"__sysv_signal", reinterpret_cast<void*>(&SetSignalHandler<sysv_signal>)},
      {"raise", reinterpret_cast<void*>(&RaiseSignal)},
      {"srand", reinterpret_cast<void*>(&SeedGenerator)},
      {"rand", reinterpret_cast<void*>(&GenerateRandomNumber)},
  }};
  return RedirectImports("METIS_PartGraphRecursive", redirects);
}

}  // namespace

absl::StatusOr<std::vector<int32_t>> PartitionWithMetis(const Graph& graph, int32_t part_count,
                                                        CancellationPoller& poller) {
  static const absl::Status redirect_status = RedirectMetisImports();
  RETURN_IF_ERROR(redirect_status);
  RETURN_IF_ERROR(poller.CheckCancelled());
  idx_t vertex_count = graph.vertex_count();
  idx_t constraint_count = 1;
  idx_t edge_cut = 0;
  std::vector<idx_t> vertex_parts(vertex_count);
  MetisCall call{poller};
  initstate_r(1, reinterpret_cast<char*>(call.generator_state.data()), sizeof(call.generator_state),
              &call.generator);
  current_call = &call;
  // METIS does not modify a graph whose indices start at 0.
  const int code = METIS_PartGraphRecursive(
      &vertex_count, &constraint_count, const_cast<idx_t*>(graph.offsets.data()),
      const_cast<idx_t*>(graph.adjacency.data()), nullptr, nullptr, nullptr, &part_count, nullptr,
      nullptr, nullptr, &edge_cut, vertex_parts.data());
  current_call = nullptr;
  if (call.poller_exception != nullptr) std::rethrow_exception(call.poller_exception);
  RETURN_IF_ERROR(call.cancellation_status);
  if (code == METIS_ERROR_MEMORY) return absl::ResourceExhaustedError("METIS ran out of memory");
  if (code != METIS_OK) return absl::InternalError(absl::StrCat("METIS failed with code ", code));
  return vertex_parts;
}

}  // namespace sparsewire
