//===- StatusLine.cpp - What a long compilation is doing ------------------===//

#include "StatusLine.h"

#include "llvm/Support/raw_ostream.h"

using namespace ingle;

StatusLine::StatusLine(bool printsSteps) : printsSteps(printsSteps) {
  if (llvm::errs().is_displayed())
    drawer = std::thread([this] { drawUntilClosed(); });
}

void StatusLine::setStep(const llvm::Twine &text) {
  std::scoped_lock lock(mutex);
  step = text.str();
  if (printsSteps)
    (llvm::outs() << step << "\n").flush();
}

void StatusLine::interrupt(llvm::function_ref<void()> print) {
  std::scoped_lock lock(mutex);
  erase();
  print();
}

void StatusLine::close() {
  interrupt([&] { isClosed = true; });
  closed.notify_one();
  if (drawer.joinable())
    drawer.join();
}

void StatusLine::drawUntilClosed() {
  using namespace std::chrono_literals;
  auto start = std::chrono::steady_clock::now();
  std::unique_lock lock(mutex);
  for (auto pause = 1000ms;
       !closed.wait_for(lock, pause, [&] { return isClosed; }); pause = 200ms) {
    int64_t seconds = (std::chrono::steady_clock::now() - start) / 1s;
    // One write, so that the line does not flicker.
    llvm::errs() << ("\rCompiling: " + step + ", " + llvm::Twine(seconds) +
                     " s\x1b[K")
                        .str();
    isShown = true;
  }
}

void StatusLine::erase() {
  if (std::exchange(isShown, false))
    llvm::errs() << "\r\x1b[K";
}
