//===- LazyOps.td - Weights and results as requests --------*- tablegen -*-===//

#ifndef INGLE_DIALECT_LAZY_IR_LAZYOPS_TD
#define INGLE_DIALECT_LAZY_IR_LAZYOPS_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Lazy_Dialect : Dialect {
  let name = "lazy";
  let cppNamespace = "::ingle::lazy";
  let summary = "Weights and results as requests to the runtime";
  let description = [{
    A function in this form takes a source in place of its weights and a sink in
    place of its results. It asks for each weight when it needs it, and gives it
    back when it is done. The source decides whether a weight is resident, mapped
    or streamed, so one compiled library serves all three.

    The ops take tensors before bufferization and memrefs after it.
  }];
  let dependentDialects = ["::ingle::IngleDialect"];
  let hasOperationAttrVerify = 1;
  let hasRegionArgAttrVerify = 1;
  let hasRegionResultAttrVerify = 1;
  let useDefaultTypePrinterParser = 1;
}

def Lazy_SourceType : TypeDef<Lazy_Dialect, "Source"> {
  let mnemonic = "source";
  let summary = "source of weights";
  let description = "Gives a function its weights, by index and name.";
}

def Lazy_SinkType : TypeDef<Lazy_Dialect, "Sink"> {
  let mnemonic = "sink";
  let summary = "sink for results";
  let description = "Takes a function's results, by index and in any order.";
}

def Lazy_Data : AnyTypeOf<[AnyRankedTensor, AnyMemRef], "ranked tensor or memref",
                          "::mlir::ShapedType">;

def Lazy_Rows : AnyTypeOf<[RankedTensorOf<[I64]>, MemRefOf<[I64]>],
                          "tensor or memref of i64",
                          "::mlir::ShapedType">;

def Lazy_Index : ConfinedAttr<I64Attr, [IntNonNegative]>;

// Each op calls code that the compiler cannot see. Saying that it reads and
// writes any memory keeps it from being dropped, merged or reordered.
class Lazy_Op<string mnemonic>
    : Op<Lazy_Dialect, mnemonic, [MemoryEffects<[MemRead, MemWrite]>]>;

def Lazy_GetOp : Lazy_Op<"get"> {
  let summary = "Fetch a weight by its index and its PyTorch name";
  let description = [{
    Asks the source for a weight, which is read-only and stays valid until its
    `lazy.release`. The index counts from the function's first weight.

    With `rows(%places : tensor<8xi64>)` after the name, only those places along
    the first axis may be read, and the source need fetch no others.

    ```mlir
    func.func @first_element(%source: !lazy.source) -> f32 {
      %c0 = arith.constant 0 : index
      %bias = lazy.get %source[3] "head.bias" : tensor<10xf32>
      %first = tensor.extract %bias[%c0] : tensor<10xf32>
      lazy.release %source[3], %bias : tensor<10xf32>
      return %first : f32
    }
    ```
  }];
  let arguments = (ins Lazy_SourceType:$source, Lazy_Index:$index,
                       StrAttr:$name, Optional<Lazy_Rows>:$rows);
  let results = (outs Lazy_Data:$result);
  let assemblyFormat = [{
    $source `` `[` $index `]` $name (`rows` `` `(` $rows^ `:` type($rows) `)`)?
    attr-dict `:` type($result)
  }];
}

def Lazy_ReleaseOp : Lazy_Op<"release"> {
  let summary = "Give a weight back to its source";
  let description = [{
    Ends a weight's live range. Neither it nor any view of it may be read
    afterwards. The source and the index are those of the `lazy.get` that gave
    the value.

    ```mlir
    func.func @touch(%source: !lazy.source) {
      %bias = lazy.get %source[3] "head.bias" : tensor<10xf32>
      lazy.release %source[3], %bias : tensor<10xf32>
      return
    }
    ```
  }];
  let arguments = (ins Lazy_SourceType:$source, Lazy_Index:$index,
                       Lazy_Data:$value);
  let assemblyFormat =
      "$source `` `[` $index `]` `,` $value attr-dict `:` type($value)";
  let hasVerifier = 1;
}

def Lazy_ReserveOp : Lazy_Op<"reserve"> {
  let summary = "Ask the sink for the memory of a result";
  let description = [{
    Gives memory in which to compute a result, so that `lazy.set` need not copy
    it. Its contents are undefined. Bufferization creates this op. Extents that
    the type leaves open follow in parentheses.

    ```mlir
    func.func @one(%sink: !lazy.sink) {
      %one = arith.constant 1.0 : f32
      %y = lazy.reserve %sink[0] : memref<f32>
      memref.store %one, %y[] : memref<f32>
      lazy.set %sink[0], %y : memref<f32>
      return
    }
    ```
  }];
  let arguments = (ins Lazy_SinkType:$sink, Lazy_Index:$index,
                       Variadic<Index>:$dynamicExtents);
  let results = (outs AnyMemRef:$result);
  let assemblyFormat = [{
    $sink `` `[` $index `]` (`(` $dynamicExtents^ `)`)? attr-dict `:`
    type($result)
  }];
  let hasVerifier = 1;
}

def Lazy_SetOp : Lazy_Op<"set"> {
  let summary = "Deliver a result";
  let description = [{
    Hands a finished result to the sink. The index is the result's position.

    ```mlir
    func.func @exp(%x: tensor<4xf32>, %sink: !lazy.sink) {
      %y = math.exp %x : tensor<4xf32>
      lazy.set %sink[0], %y : tensor<4xf32>
      return
    }
    ```
  }];
  let arguments = (ins Lazy_SinkType:$sink, Lazy_Index:$index,
                       Lazy_Data:$value);
  let assemblyFormat =
      "$sink `` `[` $index `]` `,` $value attr-dict `:` type($value)";
}

def Lazy_MarkWrittenOp : Lazy_Op<"mark_written"> {
  let summary = "Tell the runtime that state is about to change";
  let description = [{
    A call that fails before it reaches one of these has left the state as it
    was. After one, the instance must be reset. Bufferization creates this op.

    ```mlir
    func.func @remember(%x: memref<4xf32>,
                        %last: memref<4xf32> {ingle.name = "last", ingle.state}) {
      lazy.mark_written
      memref.copy %x, %last : memref<4xf32> to memref<4xf32>
      return
    }
    ```
  }];
  let assemblyFormat = "attr-dict";
}

def Lazy_BeginStepOp : Lazy_Op<"begin_step"> {
  let summary = "Tell the runtime that a kernel is about to run";
  let description = [{
    A profile counts the time from here to the next `lazy.end_step` as a step
    of the layer that this op's location names. `flops` and `bytes` are the work
    that the step does, or -1 if that is unknown. The strings are only shown.

    ```mlir
    func.func @copy(%x: memref<4xf32>, %y: memref<4xf32>) {
      %flops = arith.constant 0 : index
      %bytes = arith.constant 32 : index
      lazy.begin_step "map" "4" flops %flops bytes %bytes
      memref.copy %x, %y : memref<4xf32> to memref<4xf32>
      lazy.end_step
      return
    }
    ```
  }];
  let arguments = (ins StrAttr:$kind, StrAttr:$shape, Index:$flops, Index:$bytes,
                       OptionalAttr<StrAttr>:$kernel);
  let assemblyFormat = [{
    $kind $shape (`in` $kernel^)? `flops` $flops `bytes` $bytes attr-dict
  }];
}

def Lazy_EndStepOp : Lazy_Op<"end_step"> {
  let summary = "Tell the runtime that a kernel has finished";
  let description = "Ends the step that the last `lazy.begin_step` began.";
  let assemblyFormat = "attr-dict";
}

#endif // INGLE_DIALECT_LAZY_IR_LAZYOPS_TD
