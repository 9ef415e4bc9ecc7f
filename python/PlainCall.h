//===- PlainCall.h - The shortest way from Python to a method ---*- C++ -*-===//
//
// model.py can make any call, but takes several times as long as a small model
// does. Most calls need none of what it offers: their inputs are all NumPy
// arrays, or all dense torch tensors on the CPU that autograd ignores. This
// file makes such calls, and declines the others. It reports no fault in an
// argument, since model.py then finds and explains it.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_PYTHON_PLAINCALL_H
#define INGLE_PYTHON_PLAINCALL_H

#include "ingle/Runtime/Execution/Instance.h"

#include <nanobind/nanobind.h>

namespace ingle::python {

/// Runs a method that is for the CPU and writes no input, and gives a list of
/// its outputs. Gives None, and does nothing, if the call is not plain.
nanobind::object runIfPlain(runtime::Instance &instance, size_t method,
                            const nanobind::tuple &inputs);

} // namespace ingle::python

#endif // INGLE_PYTHON_PLAINCALL_H
