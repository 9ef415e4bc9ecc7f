//===- StatusLine.h - What a long compilation is doing ----------*- C++ -*-===//

#ifndef INGLE_LIB_DRIVER_STATUSLINE_H
#define INGLE_LIB_DRIVER_STATUSLINE_H

#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/Twine.h"

#include <condition_variable>
#include <mutex>
#include <thread>

namespace ingle {

/// From its first second on, shows the step and the time so far on standard
/// error, if that is a terminal. Any thread may use it.
class StatusLine {
public:
  /// `printsSteps` also sends each step to standard output, a line each.
  explicit StatusLine(bool printsSteps);
  ~StatusLine() { close(); }

  void setStep(const llvm::Twine &text);
  /// Takes the line away while `print` writes to standard error.
  void interrupt(llvm::function_ref<void()> print);
  /// Takes the line away for good.
  void close();

private:
  void drawUntilClosed();
  void erase();

  bool printsSteps;
  std::string step;
  bool isShown = false, isClosed = false;
  std::mutex mutex;
  std::condition_variable closed;
  std::thread drawer;
};

} // namespace ingle

#endif // INGLE_LIB_DRIVER_STATUSLINE_H
