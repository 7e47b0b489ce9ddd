// Maps status codes to Python exceptions, and polls Python for signals during a call.
#include "client/python/native/call.h"

#include <nanobind/stl/string.h>
#include <unistd.h>

#include "sparsewire/error_reason.h"

namespace sparsewire::python {
namespace {

// Acquiring the GIL from a busy thread takes 5 ms, so a call does it at most once per interval.
constexpr std::chrono::milliseconds kPollInterval{30};

PyObject* cancellation_check_variable = nullptr;  // A ContextVar, which is never released.

PyObject* GetExceptionType(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
      return PyExc_ValueError;
    case absl::StatusCode::kOutOfRange:
      return PyExc_OverflowError;
    case absl::StatusCode::kResourceExhausted:
      return PyExc_MemoryError;
    case absl::StatusCode::kNotFound:
      return PyExc_LookupError;
    case absl::StatusCode::kUnavailable:
      return PyExc_ConnectionError;
    case absl::StatusCode::kCancelled:
      return PyExc_ConnectionAbortedError;
    case absl::StatusCode::kDeadlineExceeded:
      return PyExc_TimeoutError;
    case absl::StatusCode::kUnauthenticated:
    case absl::StatusCode::kPermissionDenied:
      return PyExc_PermissionError;
    default:
      return PyExc_RuntimeError;
  }
}

}  // namespace

// During interpreter shutdown, Python terminates a daemon thread that acquires the GIL by unwinding
// its stack, which aborts the process inside a destructor. Block the thread instead, as Python 3.14
// and later do.
void GilRestorer::operator()(PyThreadState* thread_state) const {
  try {
    PyEval_RestoreThread(thread_state);
  } catch (...) {
    while (true) pause();
  }
}

void RaiseStatus(const absl::Status& status) {
  // The message may contain a file name that is not valid UTF-8.
  const absl::string_view message = status.message();
  const nb::object text =
      nb::steal(PyUnicode_DecodeUTF8(message.data(), std::ssize(message), "replace"));
  if (!text) throw nb::python_error();
  const nb::handle exception_type = GetExceptionType(status.code());
  const nb::object exception = exception_type(text);
  exception.attr("reason") = GetErrorReason(status);
  PyErr_SetObject(exception_type.ptr(), exception.ptr());
  throw nb::python_error();
}

void BindCancellationCheck(nb::module_& module) {
  cancellation_check_variable = PyContextVar_New("cancellation_check", nullptr);
  if (cancellation_check_variable == nullptr) throw nb::python_error();
  module.attr("cancellation_check") = nb::handle(cancellation_check_variable);
}

void InterruptibleCall::RunCancellationCheck() {
  PyObject* check = nullptr;
  if (PyContextVar_Get(cancellation_check_variable, nullptr, &check) != 0) throw nb::python_error();
  if (check != nullptr) nb::steal(check)();
}

bool InterruptibleCall::ReadCallKeyword(nb::handle name, nb::handle value) {
  if (IsKeyword(name, "progress")) {
    if (value.is_none()) return true;
    if (PyCallable_Check(value.ptr()) == 0) {
      nb::raise_type_error("progress must be callable, not %s", nb::repr(value).c_str());
    }
    progress_callback_ = nb::borrow(value);
    return true;
  }
  if (!IsKeyword(name, "timeout")) return false;
  if (value.is_none()) return true;
  ReadValue("timeout", value, timeout_seconds_);
  if (!has_timeout()) throw nb::value_error("timeout must be above 0, or None");
  return true;
}

absl::Status InterruptibleCall::Poll(double progress_fraction) {
  const auto now = Clock::now();
  if (!pending_exception_ && now - last_poll_time_ >= kPollInterval) {
    last_poll_time_ = now;
    GilRestorer()(thread_state_);
    try {
      if (PyErr_CheckSignals() != 0) throw nb::python_error();
      RunCancellationCheck();
      if (progress_callback_) progress_callback_(progress_fraction);
    } catch (const nb::python_error&) {
      pending_exception_ = std::current_exception();
    }
    PyEval_SaveThread();
  }
  return pending_exception_ ? absl::CancelledError() : absl::OkStatus();
}

void InterruptibleCall::Finish(bool succeeded) const {
  if (pending_exception_) std::rethrow_exception(pending_exception_);
  if (succeeded && progress_callback_) progress_callback_(1.0);
}

}  // namespace sparsewire::python
