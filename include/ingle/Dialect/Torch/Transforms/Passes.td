//===- Passes.td - Passes of the torch dialect -------------*- tablegen -*-===//
//
// In the order that buildFlatteningPipeline runs them.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TORCH_TRANSFORMS_PASSES_TD
#define INGLE_DIALECT_TORCH_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def DropCalculations : Pass<"torch-drop-calculations", "mlir::ModuleOp"> {
  let summary = "Replace each calculation of shapes or dtypes with its body";
  let description = [{
    torch-mlir wraps ops in these while it infers types. Ingle works out types
    as it lowers each op, and so needs only the ops.

    ```mlir
    func.func @f(%x: !torch.vtensor) -> !torch.vtensor {
      %0 = torch.dtype.calculate {
        %1 = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
        torch.dtype.calculate.yield %1 : !torch.vtensor
      } dtypes {
        %1 = torch.prim.dtype %x : !torch.vtensor -> !torch.int
        torch.dtype.calculate.yield.dtypes %1 : !torch.int
      } : !torch.vtensor
      return %0 : !torch.vtensor
    }
    ```

    becomes

    ```mlir
    func.func @f(%x: !torch.vtensor) -> !torch.vtensor {
      %0 = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
      return %0 : !torch.vtensor
    }
    ```
  }];
}

def PrepareForGlobalizeObjectGraph
    : Pass<"torch-prepare-for-globalize-object-graph", "mlir::ModuleOp"> {
  let summary = "Turn method calls and indirect calls into direct ones";
  let description = [{
    A `torch.prim.CallMethod` becomes a call of the function that the receiver's
    class names, and a `call_indirect` of a `func.constant` a call of that
    function. Any other use of a function as a value is refused.

    ```mlir
    torch.class_type @Net {
      torch.method "run", @Net.run
    }
    func.func private @Net.run(%self: !torch.nn.Module<"Net">) -> !torch.int {
      %0 = torch.prim.CallMethod %self["run"] () : !torch.nn.Module<"Net">, () -> !torch.int
      return %0 : !torch.int
    }
    ```

    becomes

    ```mlir
    torch.class_type @Net {
      torch.method "run", @Net.run
    }
    func.func private @Net.run(%self: !torch.nn.Module<"Net">) -> !torch.int {
      %0 = call @Net.run(%self) : (!torch.nn.Module<"Net">) -> !torch.int
      return %0 : !torch.int
    }
    ```
  }];
  let dependentDialects = ["mlir::func::FuncDialect"];
}

def GlobalizeObjectGraph
    : Pass<"torch-globalize-object-graph", "mlir::ModuleOp"> {
  let summary = "Turn a tree of modules into global slots and plain functions";
  let description = [{
    The root is the one `torch.nn_module` without a use. Each slot that some
    function names becomes a `torch.global_slot`, called by its attribute path
    from the root. A submodule with several paths takes the first.

    A function is copied for each tuple of instances that it receives, and loses
    its module arguments. A method's copy is called `<path>.<method>`, and any
    other `<name>$N`. A name that is empty or taken gets a suffix.

    Refused are no root or several, a cycle, modules nested more than 500 deep, a
    module that is not known at compile time, and a public method whose function
    has several copies.

    ```mlir
    torch.class_type @Dial {
      torch.attr private "level" : !torch.int
    }
    torch.class_type @Radio {
      torch.attr private "volume" : !torch.nn.Module<"Dial">
      torch.method "read", @Radio.read
    }
    func.func private @Radio.read(%self: !torch.nn.Module<"Radio">) -> !torch.int {
      %0 = torch.prim.GetAttr %self["volume"] : !torch.nn.Module<"Radio"> -> !torch.nn.Module<"Dial">
      %1 = torch.prim.GetAttr %0["level"] : !torch.nn.Module<"Dial"> -> !torch.int
      return %1 : !torch.int
    }
    %int7 = torch.constant.int 7
    %dial = torch.nn_module {
      torch.slot "level", %int7 : !torch.int
    } : !torch.nn.Module<"Dial">
    %radio = torch.nn_module {
      torch.slot "volume", %dial : !torch.nn.Module<"Dial">
    } : !torch.nn.Module<"Radio">
    ```

    becomes

    ```mlir
    torch.global_slot.module_initializer {
      %int7 = torch.constant.int 7
      torch.initialize.global_slots [
        @volume.level(%int7 : !torch.int)
      ]
    }
    torch.global_slot "private" @volume.level : !torch.int
    func.func @read() -> !torch.int {
      %0 = torch.global_slot.get @volume.level : !torch.int
      return %0 : !torch.int
    }
    ```
  }];
}

def SealGlobalSlots : Pass<"torch-seal-global-slots", "mlir::ModuleOp"> {
  let summary = "Declare that only the module's functions reach its slots";
  let description = [{
    Makes every slot private, so that one which no function changes can be
    inlined. A literal takes the path of its first slot as `ingle.name`, and so
    keeps that name when the slot is gone.

    ```mlir
    torch.global_slot.module_initializer {
      %0 = torch.tensor.literal(dense<[1, 2]> : tensor<2xsi64>) : !torch.tensor
      torch.initialize.global_slots [
        @table(%0 : !torch.tensor)
      ]
    }
    torch.global_slot @table : !torch.tensor
    ```

    becomes

    ```mlir
    torch.global_slot.module_initializer {
      %0 = torch.tensor.literal(dense<[1, 2]> : tensor<2xsi64>) {ingle.name = "table"} : !torch.tensor
      torch.initialize.global_slots [
        @table(%0 : !torch.tensor)
      ]
    }
    torch.global_slot "private" @table : !torch.tensor
    ```
  }];
}

def InlineCalls : Pass<"torch-inline-calls", "mlir::ModuleOp"> {
  let summary = "Inline every call into the public functions";
  let description = [{
    Private functions that nothing needs any more are erased. Refused are
    recursion, calls nested more than 500 deep and growth by more than 2,000,000
    ops. A module with no `torch` op or type is left alone.

    ```mlir
    func.func private @act(%x: !torch.vtensor) -> !torch.vtensor {
      %0 = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
      return %0 : !torch.vtensor
    }
    func.func @forward(%x: !torch.vtensor) -> !torch.vtensor {
      %0 = call @act(%x) : (!torch.vtensor) -> !torch.vtensor
      return %0 : !torch.vtensor
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: !torch.vtensor) -> !torch.vtensor {
      %0 = torch.aten.relu %x : !torch.vtensor -> !torch.vtensor
      return %0 : !torch.vtensor
    }
    ```
  }];
}

def InlineGlobalSlots : Pass<"torch-inline-global-slots", "mlir::ModuleOp"> {
  let summary = "Replace reads of slots that never change with their values";
  let description = [{
    A slot stays if it is public or assigned to, or if a mutable part of its
    value reaches an op that may change it: an in-place or unknown op, a call or
    a terminator. Each read of any other slot gets its own copy of the ops that
    build the value, and a cast where the types differ.

    ```mlir
    torch.global_slot.module_initializer {
      %int7 = torch.constant.int 7
      torch.initialize.global_slots [
        @level(%int7 : !torch.int)
      ]
    }
    torch.global_slot "private" @level : !torch.int
    func.func @read() -> !torch.int {
      %0 = torch.global_slot.get @level : !torch.int
      return %0 : !torch.int
    }
    ```

    becomes

    ```mlir
    torch.global_slot.module_initializer {
      %int7 = torch.constant.int 7
      torch.initialize.global_slots [
      ]
    }
    func.func @read() -> !torch.int {
      %int7 = torch.constant.int 7
      return %int7 : !torch.int
    }
    ```
  }];
}

def EraseModuleInitializer
    : Pass<"torch-erase-module-initializer", "mlir::ModuleOp"> {
  let summary = "Erase an initializer that has no slot left";
  let description = [{
    An initializer that still lists a slot stays.

    ```mlir
    torch.global_slot.module_initializer {
      %int7 = torch.constant.int 7
      torch.initialize.global_slots [
      ]
    }
    func.func @forward() {
      return
    }
    ```

    becomes

    ```mlir
    func.func @forward() {
      return
    }
    ```
  }];
}

def Functionalize : Pass<"torch-functionalize", "mlir::ModuleOp"> {
  let summary = "Turn slots into state, and mutable tensors into values";
  let description = [{
    A slot that some function may change is state. A function takes the state
    that it reads after its inputs, and returns the state that it writes after
    its outputs. A tuple or a list gives one state for each element, and a new
    function, the `ingle.initializer`, returns their first values. Other slots
    are inlined, and branches on them folded.

    An in-place op becomes its functional twin. A write to a view updates the
    base, and a changed input becomes a result with `ingle.writes_back`.
    Branches and loops yield what they change. An unknown op is taken to give a
    new tensor, and is left for the lowering to refuse.

    Refused are a write that may or may not show in a tensor that is still
    needed, and state that is not a fixed number of tensors, ints, floats and
    bools. A module with calls or public slots is left alone.

    ```mlir
    torch.global_slot.module_initializer {
      %0 = torch.tensor.literal(dense<0.0> : tensor<2xf32>) : !torch.tensor
      torch.initialize.global_slots [
        @total(%0 : !torch.tensor)
      ]
    }
    torch.global_slot "private" @total : !torch.tensor
    func.func @clip() {
      %0 = torch.global_slot.get @total : !torch.tensor
      %1 = torch.aten.relu_ %0 : !torch.tensor -> !torch.tensor
      return
    }
    ```

    becomes

    ```mlir
    func.func @clip(%total: !torch.vtensor<[2],f32> {ingle.name = "total", ingle.state})
        -> (!torch.vtensor {ingle.name = "total", ingle.state}) {
      %0 = torch.aten.relu %total : !torch.vtensor<[2],f32> -> !torch.vtensor
      return %0 : !torch.vtensor
    }
    func.func @initialize() -> (!torch.vtensor<[2],f32> {ingle.name = "total", ingle.state})
        attributes {ingle.initializer} {
      %0 = torch.vtensor.literal(dense<0.000000e+00> : tensor<2xf32>) : !torch.vtensor<[2],f32>
      return %0 : !torch.vtensor<[2],f32>
    }
    ```
  }];
  let dependentDialects = ["mlir::func::FuncDialect"];
}

def SimplifyValues : Pass<"torch-simplify-values", "mlir::ModuleOp"> {
  let summary = "Look through tuples and casts, and flatten results";
  let description = [{
    Ops read past casts that only forget something, and take elements straight
    from where a tuple was built. Unused ops without effects go. An
    `aten.max.dim` or `aten.min.dim` whose positions are unused becomes
    `aten.amax` or `aten.amin`.

    In a function that nothing calls, an argument takes the type of its
    `torch.type_bound`, a tuple result, or a list that is made only to be
    returned, becomes one result for each element, and a `none` result goes.

    ```mlir
    func.func @forward(%x: !torch.vtensor<[2],f32>) -> !torch.tuple<vtensor, none> {
      %none = torch.constant.none
      %0 = torch.tensor_static_info_cast %x : !torch.vtensor<[2],f32> to !torch.vtensor
      %1 = torch.prim.TupleConstruct %0, %none : !torch.vtensor, !torch.none -> !torch.tuple<vtensor, none>
      return %1 : !torch.tuple<vtensor, none>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
      return %x : !torch.vtensor<[2],f32>
    }
    ```
  }];
}

def WeightsToArguments : Pass<"torch-weights-to-arguments", "mlir::ModuleOp"> {
  let summary = "Turn weights into named trailing arguments";
  let description = [{
    Every literal is a weight, but for a splat that `ingle.checkpoint_names` does
    not let a checkpoint replace. A function gets one argument for each weight that
    it uses, in order of first use, and `ingle.num_inputs` counts the arguments
    before them. Every argument has an `ingle.name`, and prints as it.

    A weight without data is named by its resource key, under which a checkpoint
    must hold it. One with data is named by its slot, else by its key, else
    `constant`, with a suffix if that is taken; the data moves to the module's
    `ingle.weight_data`. An `__elided__` resource is refused.

    ```mlir
    func.func @forward(%x: !torch.vtensor {ingle.name = "x"}) -> !torch.vtensor<[2],f32> {
      %0 = torch.vtensor.literal(dense_resource<fc.bias> : tensor<2xf32>) : !torch.vtensor<[2],f32>
      return %0 : !torch.vtensor<[2],f32>
    }
    ```

    becomes

    ```mlir
    func.func @forward(%x: !torch.vtensor {ingle.name = "x"},
                       %fc.bias: !torch.vtensor<[2],f32> {ingle.name = "fc.bias"})
        -> !torch.vtensor<[2],f32> attributes {ingle.num_inputs = 1 : i64} {
      return %fc.bias : !torch.vtensor<[2],f32>
    }
    ```
  }];
}

def VerifyFlattened : Pass<"torch-verify-flattened", "mlir::ModuleOp"> {
  let summary = "Report what keeps a module from being plain functions of values";
  let description = [{
    Changes nothing. It refuses a slot, a mutable tensor, a call, and what is left
    of the object graph.
  }];
}

#endif // INGLE_DIALECT_TORCH_TRANSFORMS_PASSES_TD
