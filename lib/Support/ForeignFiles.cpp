//===- ForeignFiles.cpp - Files that are mistaken for IR ------------------===//

#include "ForeignFiles.h"

#include "mlir/Bytecode/BytecodeReader.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Config/llvm-config.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;

StringRef ingle::describeForeignFile(StringRef content) {
  // The length of a header, in 8 bytes, and the start of its JSON.
  if (content.size() > 8 && content.substr(4, 5) == StringRef("\0\0\0\0{", 5))
    return "a safetensors file, which has weights and no program; give it to "
           "ingle-compile as --weights, beside the IR";
  // The tag of the first field of a ModelProto, ir_version.
  if (content.starts_with("\x08"))
    return "an ONNX model; compile it in Python, with ingle.from_onnx";
  if (content.starts_with("GGUF"))
    return "a GGUF file, which Ingle does not read; load the model that it was "
           "made from in PyTorch, and give that to ingle.compile";
  // A zip archive, or the pickle that torch.save wrote before PyTorch 1.6.
  if (content.starts_with("PK\x03\x04") || content.starts_with("\x80\x02"))
    return "an archive such as PyTorch writes (.pt, .pth or .pt2); load it in "
           "Python with torch.load, torch.jit.load or torch.export.load, and "
           "give the module or program to ingle.compile";
  return "";
}

std::string ingle::describeForeignBytecode(llvm::MemoryBufferRef source) {
  if (!isBytecode(source))
    return "";
  // It follows the magic number and one byte of version.
  StringRef producer = source.getBuffer().substr(5, 64).take_while(
      [](char c) { return llvm::isPrint(c); });
  if (producer.starts_with("StableHLO"))
    return llvm::formatv("bytecode of {0}; compile it in Python, with "
                         "ingle.from_mlir",
                         producer);
  StringRef version = producer;
  unsigned major = 0;
  if (!version.consume_front("MLIR") || version.consumeInteger(10, major) ||
      major <= LLVM_VERSION_MAJOR)
    return "";
  return llvm::formatv("bytecode of {0}, which is newer than Ingle's MLIR {1}; "
                       "have the program that wrote it print text instead",
                       producer, LLVM_VERSION_MAJOR);
}
