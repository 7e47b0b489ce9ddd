// Runs library code without the GIL, and converts its error statuses to Python exceptions.
#pragma once

#include <nanobind/nanobind.h>

#include <chrono>
#include <exception>
#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "client/python/native/fields.h"
#include "sparsewire/client.h"

namespace sparsewire::python {

// Raises the built-in Python exception that corresponds to `status.code()`. Its attribute `reason`
// is GetErrorReason(status).
[[noreturn]] void RaiseStatus(const absl::Status& status);

inline void GetValueOrRaise(const absl::Status& status) {
  if (!status.ok()) RaiseStatus(status);
}

template <typename T>
T GetValueOrRaise(absl::StatusOr<T> result) {
  GetValueOrRaise(result.status());
  return *std::move(result);
}

// Reacquires the GIL that PyEval_SaveThread() released.
struct GilRestorer {
  void operator()(PyThreadState* thread_state) const;
};

template <typename Function>
auto RunWithoutGil(const Function& function) {
  const std::unique_ptr<PyThreadState, GilRestorer> released_gil(PyEval_SaveThread());
  return function();
}

// Defines the context variable `cancellation_check`. Its value is a function without arguments,
// which each InterruptibleCall in that context calls when it starts and while it runs.
void BindCancellationCheck(nb::module_& module);

// One library call that Ctrl-C, its timeout, or an exception in its progress callback or in
// `cancellation_check` can cancel.
class InterruptibleCall {
 public:
  // Reads `timeout` and `progress` from `keywords`, and every other keyword into `options`.
  template <typename... Options>
  explicit InterruptibleCall(const nb::dict& keywords, Options&... options) {
    for (const auto& [name, value] : keywords) {
      if (!ReadCallKeyword(name, value)) ReadKeyword(name, value, options...);
    }
  }

  bool has_timeout() const { return timeout_seconds_ > 0; }

  // Calls `function(CallOptions)` without the GIL. Returns the value of the Status or StatusOr that
  // it returns, or raises its error.
  template <typename Function>
  auto Run(const Function& function) {
    RunCancellationCheck();
    auto result = RunWithoutGil([&] {
      return function(
          CallOptions{timeout_seconds_, [this](double fraction) { return Poll(fraction); }});
    });
    Finish(result.ok());
    return GetValueOrRaise(std::move(result));
  }

 private:
  using Clock = std::chrono::steady_clock;

  // Returns false if `name` is neither "timeout" nor "progress".
  bool ReadCallKeyword(nb::handle name, nb::handle value);

  static void RunCancellationCheck();

  // Runs Python's signal handlers and both callbacks. Returns CANCELLED if any of them raised.
  absl::Status Poll(double progress_fraction);

  // Raises the exception that Poll() caught, or else reports that a successful call is complete.
  void Finish(bool succeeded) const;

  double timeout_seconds_ = 0;
  nb::object progress_callback_;
  PyThreadState* thread_state_ = PyThreadState_Get();
  Clock::time_point last_poll_time_ = Clock::now();
  std::exception_ptr pending_exception_;
};

}  // namespace sparsewire::python
