ingle_add_library(IngleTarget
  ABIBuilder.cpp
  BFloat16.cpp
  ConvertToLLVM.cpp
  ConvertToNVVM.cpp
  DelayChecks.cpp
  DescribeFunctions.cpp
  DropCopiedWeights.cpp
  EntryPoints.cpp
  ExpandMath.cpp
  ExternalCalls.cpp
  FunctionInfo.cpp
  LibraryDescription.cpp
  LowerToABI.cpp
  MarkSteps.cpp
  OutlineKernels.cpp
  OutlineWorkItems.cpp
  PlanWorkspace.cpp
  Polls.cpp
  SetTarget.cpp
  ShortenLoans.cpp
  VerifyInput.cpp
  VerifyLibrary.cpp
  Work.cpp

  LINK
  IngleLazy
  IngleSupport
  IngleTE
  IngleTEAnalysis
)

# Apart from the passes, so that ingle-opt needs no linker.
ingle_add_library(IngleDriver NOT_INSTALLED
  Driver/CHeader.cpp
  Driver/Driver.cpp
  Driver/EmbeddedWeights.cpp
  Driver/ExternalModules.cpp
  Driver/Linker.cpp
  Driver/MachineCode.cpp
  Driver/PTX.cpp
  Driver/SavedModel.cpp
  Driver/SharedLibrary.cpp
  Driver/StatusLine.cpp

  LINK
  IngleRuntimeCore
  IngleTarget
  lldCommon
  lldELF
  ${CMAKE_DL_LIBS}
)
target_include_directories(IngleDriver SYSTEM PRIVATE ${LLD_INCLUDE_DIRS})
