//===- TEAttrs.td - Schedules as data ----------------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TE_IR_TEATTRS_TD
#define INGLE_DIALECT_TE_IR_TEATTRS_TD

include "ingle/Dialect/TE/IR/TEDialect.td"
include "mlir/IR/AttrTypeBase.td"

class TE_Default<string type, string value>
    : DefaultValuedParameter<type, value>;

def TE_StageAttr : AttrDef<TE_Dialect, "Stage"> {
  let mnemonic = "stage";
  let summary = "How one compute of a task is tiled";
  let description = [{
    The last `column_axes` axes count as one axis of columns, and those between
    the batch and the columns as one of rows. A tile is up to `rows` rows by
    `vectors` vectors of `lanes` columns, all computed together. Rows are spread
    evenly over the tiles, and the last columns take narrower vectors. Where
    their number varies, the last tile of rows is filled with its first one, and
    the last columns take masked vectors.

    - `unroll` terms of the largest reduction share an iteration.
    - With `spread`, those terms are far apart, each in its own part of the
      innermost index. Memory delivers several streams faster than one.
    - With `reduction_blocks`, its sums go through a buffer on the stack, where
      the rest of the body reads them row by row. Its terms are cut into that
      many equal blocks, and each runs over all of an item's rows in turn.
    - `prefetch` reads ahead in a packed operand, by one such block, or a little
      in each stream.
    - With `along_reduction` there are no columns: `vectors` accumulators run
      along the reduction's innermost index.
    - `batch_axes` is the stage's own batch within a patch.

    Elements that share the options of a `te.choose` count as one.
  }];
  let parameters = (ins
    TE_Default<"int64_t", "0">:$column_axes,
    TE_Default<"int64_t", "1">:$lanes,
    TE_Default<"int64_t", "1">:$vectors,
    TE_Default<"int64_t", "1">:$rows,
    TE_Default<"int64_t", "1">:$unroll,
    TE_Default<"int64_t", "0">:$reduction_blocks,
    TE_Default<"bool", "false">:$along_reduction,
    TE_Default<"bool", "false">:$prefetch,
    TE_Default<"bool", "false">:$spread,
    TE_Default<"int64_t", "0">:$batch_axes);
  let assemblyFormat = "`<` struct(params) `>`";
  let genVerifyDecl = 1;
}

def TE_ScheduleAttr : AttrDef<TE_Dialect, "Schedule"> {
  let mnemonic = "schedule";
  let summary = "How a task runs";
  let description = [{
    The value of a task's `te.schedule`, with a stage for each compute. The
    first `batch_axes` axes are common to all stages, which run in turn for each
    index there. `split` cuts the batch, the tiles of rows and the tiles of
    columns into that many parts; each combination is one item for a thread.
    With `item_terms`, which a task needs if its sizes vary, those are the most
    parts. Each call then makes an item for that many terms of the first stage.

    Stages that do not read one another may share out their columns, as if they
    lay side by side.

    A `patch` gives a length for each axis of the last stage, or 0 for all of it.
    Patches then take the place of the batch. For each, every earlier stage
    computes the part that later ones read, into memory that stays in the cache.

    A schedule changes speed and the order of sums, and nothing else.

    ```mlir
    func.func private @task(%x: tensor<64x96xf32>) -> tensor<64x96xf32>
        attributes {ingle.task, te.schedule = #te.schedule<
          batch_axes = 0, split = [1, 4, 1],
          [<column_axes = 1, lanes = 8, vectors = 2>]>} {
      %y = te.compute (%i, %j) : tensor<64x96xf32> {
        %v = te.load %x[%i, %j] : tensor<64x96xf32>
        %r = math.exp %v : f32
        te.yield %r : f32
      }
      return %y : tensor<64x96xf32>
    }
    ```
  }];
  let parameters = (ins "int64_t":$batch_axes,
                        ArrayRefParameter<"int64_t">:$split,
                        ArrayRefParameter<"StageAttr">:$stages,
                        TE_Default<"int64_t", "0">:$item_terms,
                        OptionalArrayRefParameter<"int64_t">:$patch);
  let assemblyFormat = [{
    `<` `batch_axes` `=` $batch_axes `,` `split` `=` `[` $split `]` `,`
    (`patch` `=` `[` $patch^ `]` `,`)?
    `[` $stages `]` (`,` `item_terms` `=` $item_terms^)? `>`
  }];
  let genVerifyDecl = 1;
}

class TE_GPUSchedule<string name, string attrMnemonic>
    : AttrDef<TE_Dialect, name> {
  let mnemonic = attrMnemonic;
  let assemblyFormat = "`<` struct(params) `>`";
}

def TE_GPUMapAttr : TE_GPUSchedule<"GPUMap", "gpu_map"> {
  let summary = "A GPU's schedule that gives each thread a few elements";
  let description = [{
    For a task of one compute. In blocks of `threads`, neighbouring threads take
    neighbouring elements, up to `lanes` each. With a `team`, that many threads
    share the terms of each element's reductions.

    ```mlir
    func.func private @task(%x: tensor<4096xf32>) -> tensor<4096xf32>
        attributes {ingle.target = "cuda:sm_80", ingle.task,
                    te.schedule = #te.gpu_map<threads = 128, lanes = 4>} {
      %y = te.compute (%i) : tensor<4096xf32> {
        %v = te.load %x[%i] : tensor<4096xf32>
        %r = math.exp %v : f32
        te.yield %r : f32
      }
      return %y : tensor<4096xf32>
    }
    ```
  }];
  let parameters = (ins "int64_t":$threads, TE_Default<"int64_t", "1">:$lanes,
                        TE_Default<"int64_t", "1">:$team);
}

def TE_GPURowsAttr : TE_GPUSchedule<"GPURows", "gpu_rows"> {
  let summary = "A GPU's schedule that gives each row a team of threads";
  let description = [{
    A row is one value of the first `batch_axes` indices, which all computes
    share. A `team` of neighbouring threads runs them in turn for its row, and
    passes results on in shared memory. It shares out the terms of a reduction
    along the row, or else the elements, up to `lanes` at a time.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$team,
                        "int64_t":$batch_axes,
                        TE_Default<"int64_t", "1">:$lanes);
}

def TE_GPUTilesAttr : TE_GPUSchedule<"GPUTiles", "gpu_tiles"> {
  let summary = "A GPU's schedule for a product, through shared memory";
  let description = [{
    A block computes `rows` by `columns` results, `terms` terms at a time. The
    factors for `stages` such steps are in shared memory or on their way there.
    `tensor_cores` need factors of 16 bits, or a task with `ingle.tf32`.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$rows, "int64_t":$columns,
                        "int64_t":$terms, "int64_t":$stages,
                        TE_Default<"bool", "false">:$tensor_cores);
}

def TE_GPUAttentionAttr : TE_GPUSchedule<"GPUAttention", "gpu_attention"> {
  let summary = "A GPU's schedule for attention in one pass";
  let description = [{
    For a product, a softmax of its rows and a product of that. A block takes
    `queries` rows, and goes through their scores `keys` at a time. Whenever a
    row's peak rises, what it has summed so far is scaled down.
  }];
  let parameters = (ins "int64_t":$threads, "int64_t":$queries, "int64_t":$keys,
                        TE_Default<"bool", "false">:$tensor_cores);
}

#endif // INGLE_DIALECT_TE_IR_TEATTRS_TD
