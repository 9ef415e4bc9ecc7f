//===- Passes.td - Passes that choose schedules ------------*- tablegen -*-===//

#ifndef INGLE_SCHEDULE_PASSES_TD
#define INGLE_SCHEDULE_PASSES_TD

include "mlir/Pass/PassBase.td"

def ScheduleTasks : Pass<"te-schedule", "mlir::func::FuncOp"> {
  let summary = "Give each task a schedule";
  let description = [{
    Sets `te.schedule` on each task that has none, by a rule over the kind of
    its computes, their extents and its `ingle.target`, or else the host. A scan
    gets none.

    ```mlir
    func.func private @task(%x: tensor<4x96xf32>) -> tensor<4x96xf32>
        attributes {ingle.target = "x86-64-v3", ingle.task} {
      %y = te.compute (%i, %j) : tensor<4x96xf32> {
        %v = te.load %x[%i, %j] : tensor<4x96xf32>
        %r = arith.negf %v : f32
        te.yield %r : f32
      }
      return %y : tensor<4x96xf32>
    }
    ```

    becomes

    ```mlir
    func.func private @task(%x: tensor<4x96xf32>) -> tensor<4x96xf32>
        attributes {ingle.target = "x86-64-v3", ingle.task,
          te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1],
            [<column_axes = 2, lanes = 8, vectors = 4>]>} {
      %y = te.compute (%i, %j) : tensor<4x96xf32> {
        %v = te.load %x[%i, %j] : tensor<4x96xf32>
        %r = arith.negf %v : f32
        te.yield %r : f32
      }
      return %y : tensor<4x96xf32>
    }
    ```
  }];
  let options = [
    Option<"records", "records", "std::string", "\"\"",
           "A file from `ingle.tune`. A task's best record comes before the "
           "rule; one that does not fit gets a warning.">
  ];
  let dependentDialects = ["ingle::te::TEDialect"];
}

def ExtractTasks : Pass<"te-extract-tasks", "mlir::ModuleOp"> {
  let summary = "List the distinct tasks";
  let description = [{
    Prints a line of JSON to standard error for each distinct task, and changes
    nothing. Its `name` is the first symbol with that structure, and its `count`
    the number of calls in the text. Its `hash` covers the types and the body,
    but no name, location, target or schedule.
  }];
}

def ExportTasks : Pass<"te-export-tasks", "mlir::ModuleOp"> {
  let summary = "Print what a tuner needs to run each task";
  let description = [{
    Prints a line of JSON to standard output for each task that has a schedule
    and that a method calls, and changes nothing. Beside its `name`, `hash` and
    the `count` of those calls, it has the `target`, the `schedule`, an estimate
    of its `terms`, the types of its `inputs` and `results`, which inputs are
    weights, and its `text` under the name `@task`.
  }];
}

#endif // INGLE_SCHEDULE_PASSES_TD
