//===- TorchDialect.td - The torch dialect -----------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_TORCHDIALECT_TD
#define INGLE_DIALECT_TORCH_IR_TORCHDIALECT_TD

include "mlir/IR/OpBase.td"

def Torch_Dialect : Dialect {
  let name = "torch";
  let cppNamespace = "::ingle::torch";
  let summary = "A PyTorch module: its objects, slots, methods and ATen ops";
  let description = [{
    The text is that of torch-mlir, so that its frontends can feed Ingle.

    An op of PyTorch's registry is written `torch.<namespace>.<name>[.<overload>]`,
    with every argument of its schema as an operand, defaults included. One that
    Ingle does not support is read into `torch.operator`, so that a single run
    can report them all.
  }];
  let dependentDialects = ["::ingle::IngleDialect"];
  let hasConstantMaterializer = 1;
  let extraClassDeclaration = [{
    ::mlir::Type parseType(::mlir::DialectAsmParser &parser) const override;
    void printType(::mlir::Type type,
                   ::mlir::DialectAsmPrinter &printer) const override;
    std::optional<ParseOpHook>
    getParseOperationHook(::llvm::StringRef name) const override;

  private:
    // Each is defined beside the generated code that it registers.
    void registerTypes();
    void registerStructuralOps();
    void registerAtenOps();
  }];
}

class Torch_Op<string mnemonic, list<Trait> traits = []>
    : Op<Torch_Dialect, mnemonic, traits>;

class Torch_Trait<string name> : NativeOpTrait<name> {
  let cppNamespace = "::ingle::torch";
}

// See TorchDialect.h.
def Torch_ValueSemantics : Torch_Trait<"ValueSemantics">;
def Torch_ReadOnly : Torch_Trait<"ReadOnly">;
def Torch_Mutates : Torch_Trait<"Mutates">;

// An op in the syntax that all of PyTorch's registry shares.
class Torch_SchemaOp<string mnemonic, list<Trait> traits = []>
    : Torch_Op<mnemonic, traits> {
  let hasCustomAssemblyFormat = 1;
  let extraClassDefinition = [{
    ::mlir::ParseResult $cppClass::parse(::mlir::OpAsmParser &parser,
                                         ::mlir::OperationState &state) {
      return parseSchemaOp(parser, state);
    }
    void $cppClass::print(::mlir::OpAsmPrinter &printer) {
      printSchemaOp(printer, getOperation());
    }
  }];
}

#endif // INGLE_DIALECT_TORCH_IR_TORCHDIALECT_TD
