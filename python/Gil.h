//===- Gil.h - Passing between Python and the runtime -----------*- C++ -*-===//
//
// Before 3.14, Python ends a daemon thread that asks for the GIL at exit, with
// pthread_exit. That unwinds the stack, and C++ frames answer by aborting the
// process. Here such a thread sleeps until the process ends, as it does
// in 3.14.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_PYTHON_GIL_H
#define INGLE_PYTHON_GIL_H

#include "ingle/Runtime/Platform/Interrupt.h"
#include "ingle/Runtime/Platform/Process.h"
#include "ingle/Runtime/Platform/StackSwitching.h"

#include <nanobind/nanobind.h>

#include <algorithm>
#include <array>
#include <thread>

namespace ingle::python {

/// For a call of Python's C API that may wait for the GIL. Inlined into a
/// destructor, it could lose its handler.
template <typename Body>
[[gnu::noinline]] void sleepIfEnded(Body &&body) {
  try {
    body();
  } catch (...) {
    runtime::sleepForever();
  }
}

/// Runs `body`, which uses Python, from inside the runtime.
template <typename Body>
void withGil(Body &&body) {
  struct Hold {
    Hold() {
      sleepIfEnded([&] { state = PyGILState_Ensure(); });
    }
    ~Hold() { PyGILState_Release(state); }
    PyGILState_STATE state{};
  };
  runtime::onCallersStack([&] {
    Hold hold;
    body();
  });
}

template <typename... Arguments>
nanobind::object callPython(nanobind::handle function,
                            Arguments &&...arguments) {
  constexpr size_t kCount = sizeof...(arguments);
  std::array<nanobind::object, kCount> owned{
      nanobind::cast(std::forward<Arguments>(arguments))...};
  std::array<PyObject *, kCount> raw;
  std::ranges::transform(owned, raw.begin(), &nanobind::object::ptr);
  PyObject *result = nullptr;
  sleepIfEnded([&] {
    result = PyObject_Vectorcall(function.ptr(), raw.data(), kCount, nullptr);
  });
  if (!result)
    throw nanobind::python_error();
  return nanobind::steal(result);
}

/// Needs the GIL.
inline void runSignalHandlers() {
  if (PyErr_CheckSignals() != 0)
    throw runtime::Interrupted{
        std::make_exception_ptr(nanobind::python_error())};
}

/// Runs `body`, which uses the runtime, and lets Ctrl-C end it.
template <typename Body>
void withoutGil(Body &&body) {
  struct Release {
    ~Release() {
      sleepIfEnded([&] { PyEval_RestoreThread(state); });
    }
    PyThreadState *state = PyEval_SaveThread();
  };
  void (*handler)() = [] { withGil(runSignalHandlers); };
  try {
    Release release;
    // Python runs the handlers of signals only on the main thread.
    runtime::InterruptScope scope(runtime::isMainThread() ? handler : nullptr);
    runtime::withEnoughStack(body);
  } catch (const runtime::Interrupted &interrupted) {
    std::rethrow_exception(interrupted.cause);
  }
}

/// Freeing a tensor takes the GIL too, in noexcept code of nanobind's and of
/// PyTorch's. From now on, a thread that Python ends there also sleeps. Call
/// this on the thread that is about to finalize Python.
inline void keepDaemonsFromAborting() {
  static std::thread::id finalizer = std::this_thread::get_id();
  static std::terminate_handler previous = std::set_terminate([] {
    if (!Py_IsInitialized() && std::this_thread::get_id() != finalizer)
      runtime::sleepForever();
    previous();
  });
}

} // namespace ingle::python

#endif // INGLE_PYTHON_GIL_H
