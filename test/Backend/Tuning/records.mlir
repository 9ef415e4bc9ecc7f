// RUN: rm -rf %t && split-file %s %t && cd %t
// DEFINE: %{schedule} = ingle-opt tasks.mlir --te-schedule=records

// RUN: %{schedule}=good.jsonl 2>&1 | FileCheck %s --implicit-check-not=warning
// CHECK: @tuned({{.*}} split = [1, 1, 3], [<column_axes = 1, lanes = 4, vectors = 2>]>
// CHECK: @other_target({{.*}} split = [1, 1, 1], [<column_axes = 1, lanes = 4, vectors = 4>]>
// CHECK: @other_body({{.*}} split = [1, 1, 1], [<column_axes = 1, lanes = 8, vectors = 4>]>
// CHECK: @scheduled({{.*}} split = [1, 1, 1], [<column_axes = 1, lanes = 2>]>
// RUN: ingle-opt tasks.mlir --ingle-to-tasks=tuning=good.jsonl | FileCheck %s

// Targets that differ only in their integer dot products share their records.
// DEFINE: %{on} = ingle-opt other.mlir --te-schedule=records=other.jsonl
// RUN: cp good.jsonl other.jsonl && sed 's/-v3/-v3+vnni/' tasks.mlir > other.mlir
// RUN: %{on} | FileCheck %s --check-prefix=SHARED
// RUN: sed 's/-v3/-v4/' good.jsonl > other.jsonl && sed 's/-v3/-v4+vnni/' tasks.mlir > other.mlir
// RUN: %{on} | FileCheck %s --check-prefix=SHARED
// RUN: sed 's/-v3/-v4+bf16/' tasks.mlir > other.mlir && %{on} | FileCheck %s --check-prefix=APART
// RUN: sed 's/x86-64-v3/aarch64+dotprod/' good.jsonl > other.jsonl
// RUN: sed 's/x86-64-v3/aarch64+i8mm/' tasks.mlir > other.mlir && %{on} | FileCheck %s --check-prefix=SHARED
// SHARED: @tuned({{.*}} split = [1, 1, 3]
// APART:  @tuned({{.*}} split = [1, 1, 1]

// As Windows would write it, and then as an interruption would leave it.
// RUN: printf '\357\273\277' > other.jsonl && sed 's/$/\r/' good.jsonl >> other.jsonl
// RUN: head -c 40 good.jsonl >> other.jsonl
// RUN: %{schedule}=other.jsonl 2>&1 | FileCheck %s --check-prefix=CUT --implicit-check-not=warning
// RUN: %{schedule}=other.jsonl | FileCheck %s
// CUT: other.jsonl:9:{{.*}} warning: ignoring this tuning record, which is cut short

// RUN: echo >> other.jsonl && not %{schedule}=other.jsonl 2>&1 | FileCheck %s --check-prefix=TORN
// TORN: other.jsonl:9:{{.*}} error: this is no tuning record: it is not a JSON object
// RUN: printf 'some notes' > bad && not %{schedule}=bad 2>&1 | FileCheck %s --check-prefix=TEXT
// TEXT: bad:1:{{.*}} error: this is no tuning record: it is not a JSON object
// RUN: echo '{"version": 2}' > bad && not %{schedule}=bad 2>&1 | FileCheck %s --check-prefix=NEWER
// NEWER: bad:1:{{.*}} error: this tuning record has version 2, but this release of Ingle reads version 1
// RUN: echo '{}' > bad && not %{schedule}=bad 2>&1 | FileCheck %s --check-prefix=VERSION
// VERSION: bad:1:{{.*}} error: this is no tuning record: it needs 'version', an integer
// RUN: sed '2s/target/goal/' good.jsonl > bad && not %{schedule}=bad 2>&1 | FileCheck %s --check-prefix=KEY
// KEY: bad:2:{{.*}} error: this is no tuning record: it needs 'target', a string
// RUN: sed 's/"seconds": 4/"seconds": 0/' good.jsonl > bad && not %{schedule}=bad 2>&1 | FileCheck %s --check-prefix=TIME
// TIME: bad:2:{{.*}} error: this is no tuning record: it needs 'seconds', a positive number
// RUN: not %{schedule}=nowhere 2>&1 | FileCheck %s --check-prefix=MISSING
// MISSING: error: cannot read the tuning records 'nowhere': No such file or directory

// RUN: sed 's/1, 1, 3/1, 1, 99/' good.jsonl > stale && %{schedule}=stale 2>&1 | FileCheck %s --check-prefixes=UNFIT,DEFAULT
// UNFIT: stale:2:{{.*}} warning: using the default schedule for @tuned in place of this record's: {{.*}}into 99 parts
// RUN: sed 's/vectors/wings/' good.jsonl > stale && %{schedule}=stale 2>&1 | FileCheck %s --check-prefixes=FIELD,DEFAULT
// FIELD: stale:2:{{.*}} warning: using the default schedule for @tuned in place of this record's: {{.*}}wings
// RUN: sed 's/#te.schedule/#gpu.plan/' good.jsonl > stale && %{schedule}=stale 2>&1 | FileCheck %s --check-prefixes=KIND,DEFAULT
// KIND: stale:2:{{.*}} warning: using the default schedule for @tuned in place of this record's: it is not a #te.schedule
// RUN: sed 's/"default_seconds": 8/"default_seconds": 1/' good.jsonl > slower && %{schedule}=slower | FileCheck %s --check-prefix=DEFAULT
// DEFAULT: func.func private @tuned({{.*}} split = [1, 1, 1], [<column_axes = 1, lanes = 8, vectors = 4>]>

// A later line replaces an earlier one, however it spells the schedule.
// RUN: sed -n '2{s/accepted/confirmed/; s/lanes = 4, vectors = 2/vectors=2, lanes=4/; p}' good.jsonl > line
// RUN: cat good.jsonl line > respelt
// RUN: %{schedule}=respelt | FileCheck %s --check-prefix=NEXT
// NEXT: @tuned({{.*}} split = [1, 1, 2]

// The tuner is told the latest record of each schedule, and how much of the file to drop.
// RUN: head -c 40 good.jsonl >> respelt
// RUN: ingle-compile --print-records=respelt | FileCheck %s --check-prefix=PRINT
// PRINT:      {"cut_bytes":40,"records":[{"default_seconds":8,"hash":"fe8d27812172f82e",
// PRINT-SAME: [1, 1, 2], [<column_axes = 1, lanes = 4>]>","seconds":5,"status":"accepted","target":"x86-64-v3","threads":null},
// PRINT-SAME: [1, 1, 3], [<column_axes = 1, lanes = 4, vectors = 2>]>","seconds":4,"status":"confirmed"
// PRINT-NOT:  [1, 1, 3]

// The second is the best: the fourth was taken back, and the fifth never accepted.
//--- good.jsonl
{"version": 1, "hash": "fe8d27812172f82e", "target": "x86-64-v3", "status": "accepted", "seconds": 5, "default_seconds": 8, "schedule": "#te.schedule<batch_axes = 0, split = [1, 1, 2], [<column_axes = 1, lanes = 4>]>"}
{"version": 1, "hash": "fe8d27812172f82e", "target": "x86-64-v3", "status": "accepted", "seconds": 4, "default_seconds": 8, "schedule": "#te.schedule<batch_axes = 0, split = [1, 1, 3], [<column_axes = 1, lanes = 4, vectors = 2>]>", "new": []}
{"version": 1, "hash": "fe8d27812172f82e", "target": "x86-64-v3", "status": "accepted", "seconds": 6, "default_seconds": 8, "schedule": "#te.schedule<batch_axes = 0, split = [1, 1, 4], [<column_axes = 1, lanes = 4>]>"}
{"version": 1, "hash": "fe8d27812172f82e", "target": "x86-64-v3", "status": "accepted", "seconds": 1, "default_seconds": 8, "schedule": "#te.schedule<batch_axes = 0, split = [1, 1, 5], [<column_axes = 1, lanes = 4>]>"}
{"version": 1, "hash": "fe8d27812172f82e", "target": "x86-64-v3", "status": "confirmed", "seconds": 1, "default_seconds": 8, "schedule": "#te.schedule<batch_axes = 0, split = [1, 1, 6], [<column_axes = 1, lanes = 4>]>"}

{"version": 1, "hash": "fe8d27812172f82e", "target": "x86-64-v3", "status": "confirmed", "seconds": 1, "default_seconds": 8, "schedule": "#te.schedule<batch_axes = 0, split = [1, 1, 5], [<column_axes = 1, lanes = 4>]>"}

//--- tasks.mlir
!row = tensor<96xf32>

func.func private @tuned(%x: !row) -> !row attributes {ingle.target = "x86-64-v3", ingle.task} {
  %y = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  return %y : !row
}

func.func private @other_target(%x: !row) -> !row attributes {ingle.target = "x86-64", ingle.task} {
  %y = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  return %y : !row
}

func.func private @other_body(%x: !row) -> !row attributes {ingle.target = "x86-64-v3", ingle.task} {
  %y = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %r = arith.addf %v, %v : f32
    te.yield %r : f32
  }
  return %y : !row
}

func.func private @scheduled(%x: !row) -> !row attributes {ingle.target = "x86-64-v3", ingle.task,
    te.schedule = #te.schedule<batch_axes = 0, split = [1, 1, 1], [<column_axes = 1, lanes = 2>]>} {
  %y = te.compute (%i) : !row {
    %v = te.load %x[%i] : !row
    %r = arith.negf %v : f32
    te.yield %r : f32
  }
  return %y : !row
}
