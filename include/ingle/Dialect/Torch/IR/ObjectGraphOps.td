//===- ObjectGraphOps.td - Classes, instances, slots -------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_OBJECTGRAPHOPS_TD
#define INGLE_DIALECT_TORCH_IR_OBJECTGRAPHOPS_TD

include "ingle/Dialect/Torch/IR/TorchTypes.td"
include "mlir/IR/SymbolInterfaces.td"

def Torch_ClassTypeOp
    : Torch_Op<"class_type", [
        Symbol,
        HasParent<"::mlir::ModuleOp">,
        SingleBlockImplicitTerminator<"ClassTypeTerminatorOp">]> {
  let summary = "Declare the attributes and methods of a module class";
  let description = [{
    Holds `torch.attr` and `torch.method` ops, whose names are all different.

    ```mlir
    torch.class_type @Net {
      torch.attr private "steps" : !torch.int
      torch.method "run", @Net.run
    }
    func.func private @Net.run(%self: !torch.nn.Module<"Net">) {
      return
    }
    ```
  }];
  let arguments = (ins SymbolNameAttr:$sym_name);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$sym_name $region attr-dict";
  let hasRegionVerifier = 1;
}

def Torch_ClassTypeTerminatorOp
    : Torch_Op<"class_type_terminator", [
        Terminator,
        HasParent<"ClassTypeOp">]> {
  let summary = "End a class";
  let description = [{
    Implicit in the text.
  }];
  let assemblyFormat = "attr-dict";
}

def Torch_AttrOp : Torch_Op<"attr", [HasParent<"ClassTypeOp">]> {
  let summary = "Declare an attribute of a class";
  let description = [{
    Only the module's own methods can reach a `private` attribute.

    ```mlir
    torch.class_type @Net {
      torch.attr "bias" : !torch.optional<tensor>
    }
    ```
  }];
  let arguments = (ins
    StrAttr:$name,
    TypeAttrOf<Torch_AnyValue>:$type,
    UnitAttr:$isPrivate);
  let assemblyFormat = "(`private` $isPrivate^)? $name `:` $type attr-dict";
}

def Torch_MethodOp
    : Torch_Op<"method", [
        HasParent<"ClassTypeOp">,
        DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Declare a method of a class";
  let description = [{
    The function is private, has a body and takes the class first. A `private`
    method is not exported.

    ```mlir
    torch.class_type @Net {
      torch.method private "run", @Net.run
    }
    func.func private @Net.run(%self: !torch.nn.Module<"Net">) {
      return
    }
    ```
  }];
  let arguments = (ins
    StrAttr:$name,
    FlatSymbolRefAttr:$function,
    UnitAttr:$isPrivate);
  let assemblyFormat = [{
    (`private` $isPrivate^)? $name `,` $function attr-dict
  }];
}

def Torch_NnModuleOp
    : Torch_Op<"nn_module", [
        HasParent<"::mlir::ModuleOp">,
        DeclareOpInterfaceMethods<SymbolUserOpInterface>,
        SingleBlockImplicitTerminator<"NnModuleTerminatorOp">]> {
  let summary = "Make an instance of a class";
  let description = [{
    Holds one `torch.slot` for each attribute of the class, in the same order.

    ```mlir
    torch.class_type @Net {
      torch.attr "steps" : !torch.int
    }
    %int0 = torch.constant.int 0
    %net = torch.nn_module {
      torch.slot "steps", %int0 : !torch.int
    } : !torch.nn.Module<"Net">
    ```
  }];
  let results = (outs Torch_NnModuleType:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict `:` qualified(type($result))";
  let hasRegionVerifier = 1;
}

def Torch_NnModuleTerminatorOp
    : Torch_Op<"nn_module_terminator", [Terminator, HasParent<"NnModuleOp">]> {
  let summary = "End an instance";
  let description = [{
    Implicit in the text.
  }];
  let assemblyFormat = "attr-dict";
}

def Torch_SlotOp : Torch_Op<"slot", [HasParent<"NnModuleOp">]> {
  let summary = "Give an attribute of an instance its first value";
  let description = [{
    The value's type is a subtype of the attribute's.

    ```mlir
    torch.class_type @Net {
      torch.attr "bias" : !torch.optional<tensor>
    }
    %none = torch.constant.none
    %net = torch.nn_module {
      torch.slot "bias", %none : !torch.none
    } : !torch.nn.Module<"Net">
    ```
  }];
  let arguments = (ins StrAttr:$name, Torch_AnyValue:$value);
  let assemblyFormat = "$name `,` $value attr-dict `:` type($value)";
}

def Torch_PrimGetAttrOp : Torch_Op<"prim.GetAttr"> {
  let summary = "Read an attribute of a module";
  let description = [{
    Gives the object in the slot, not a copy of it.

    ```mlir
    func.func @f(%m: !torch.nn.Module<"Net">) {
      %0 = torch.prim.GetAttr %m["steps"] : !torch.nn.Module<"Net"> -> !torch.int
      return
    }
    ```
  }];
  let arguments = (ins Torch_NnModuleType:$receiver, StrAttr:$name);
  let results = (outs Torch_AnyValue:$result);
  let assemblyFormat = [{
    $receiver `[` $name `]` attr-dict `:` qualified(type($receiver)) `->`
    type($result)
  }];
}

def Torch_PrimSetAttrOp : Torch_Op<"prim.SetAttr"> {
  let summary = "Assign to an attribute of a module";
  let description = [{
    The object that was in the slot is not changed.

    ```mlir
    func.func @f(%m: !torch.nn.Module<"Net">, %n: !torch.int) {
      torch.prim.SetAttr %m["steps"] = %n : !torch.nn.Module<"Net">, !torch.int
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_NnModuleType:$receiver,
    StrAttr:$name,
    Torch_AnyValue:$value);
  let assemblyFormat = [{
    $receiver `[` $name `]` `=` $value attr-dict `:`
    qualified(type($receiver)) `,` type($value)
  }];
}

def Torch_PrimCallMethodOp : Torch_Op<"prim.CallMethod"> {
  let summary = "Call a method of a module";
  let description = [{
    The receiver's class says which function that is.

    ```mlir
    func.func @f(%m: !torch.nn.Module<"Net">, %n: !torch.int) {
      %0 = torch.prim.CallMethod %m["run"] (%n)
          : !torch.nn.Module<"Net">, (!torch.int) -> !torch.none
      return
    }
    ```
  }];
  let arguments = (ins
    Torch_NnModuleType:$receiver,
    StrAttr:$name,
    Variadic<Torch_AnyValue>:$arguments);
  let results = (outs Torch_AnyValue:$result);
  let assemblyFormat = [{
    $receiver `[` $name `]` ` ` `(` $arguments `)` attr-dict `:`
    qualified(type($receiver)) `,` functional-type($arguments, $result)
  }];
}

def Torch_GlobalSlotOp
    : Torch_Op<"global_slot", [Symbol, HasParent<"::mlir::ModuleOp">]> {
  let summary = "A slot of one instance, named by its attribute path";
  let description = [{
    Holds any subtype of its type. Where the path cannot be the symbol, because
    it is empty or taken, the op has it as `ingle.name`.

    ```mlir
    torch.global_slot "private" @decoder.table : !torch.tensor
    ```
  }];
  let arguments = (ins
    SymbolNameAttr:$sym_name,
    OptionalAttr<StrAttr>:$sym_visibility,
    TypeAttrOf<Torch_AnyValue>:$typeBound);
  let assemblyFormat = [{
    ($sym_visibility^)? $sym_name attr-dict `:` $typeBound
  }];
}

def Torch_GlobalSlotGetOp
    : Torch_Op<"global_slot.get", [
        DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Read a global slot";
  let description = [{
    Gives the object in the slot, not a copy of it.

    ```mlir
    torch.global_slot @steps : !torch.int
    func.func @f() {
      %0 = torch.global_slot.get @steps : !torch.int
      return
    }
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$slot);
  let results = (outs Torch_AnyValue:$result);
  let assemblyFormat = "$slot attr-dict `:` type($result)";
}

def Torch_GlobalSlotSetOp
    : Torch_Op<"global_slot.set", [
        DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Assign to a global slot";
  let description = [{
    The object that was in the slot is not changed.

    ```mlir
    torch.global_slot @steps : !torch.int
    func.func @f(%n: !torch.int) {
      torch.global_slot.set @steps = %n : !torch.int
      return
    }
    ```
  }];
  let arguments = (ins FlatSymbolRefAttr:$slot, Torch_AnyValue:$value);
  let assemblyFormat = "$slot `=` $value attr-dict `:` type($value)";
}

def Torch_ModuleInitializerOp
    : Torch_Op<"global_slot.module_initializer", [
        IsolatedFromAbove,
        HasParent<"::mlir::ModuleOp">,
        SingleBlock,
        NoRegionArguments]> {
  let summary = "Build the first values of the global slots";
  let description = [{
    A module has at most one. It holds only constants, literals and the ops that
    build containers and quantized values.

    ```mlir
    torch.global_slot.module_initializer {
      %int0 = torch.constant.int 0
      torch.initialize.global_slots [
        @steps(%int0 : !torch.int)
      ]
    }
    torch.global_slot @steps : !torch.int
    ```
  }];
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$region attr-dict";
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    /// Whether an initializer may hold `op`.
    static bool canHold(::mlir::Operation *op);
  }];
}

def Torch_InitializeGlobalSlotsOp
    : Torch_Op<"initialize.global_slots", [
        Terminator,
        HasParent<"ModuleInitializerOp">,
        DeclareOpInterfaceMethods<SymbolUserOpInterface>]> {
  let summary = "Give each global slot its first value";
  let description = [{
    Lists each slot of the module once, with a value of a subtype of its type.

    ```mlir
    torch.global_slot.module_initializer {
      torch.initialize.global_slots [
      ]
    }
    ```
  }];
  let arguments = (ins
    FlatSymbolRefArrayAttr:$slotSymNames,
    Variadic<Torch_AnyValue>:$initialValues);
  let hasCustomAssemblyFormat = 1;
  let hasVerifier = 1;
}

#endif // INGLE_DIALECT_TORCH_IR_OBJECTGRAPHOPS_TD
