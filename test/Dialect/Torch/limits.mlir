// DEFINE: %{generate} = python3 %S/Inputs/generate.py

// RUN: %{generate} modules 500 | ingle-opt --torch-globalize-object-graph -o /dev/null
// RUN: %{generate} modules 501 | not ingle-opt --torch-globalize-object-graph 2>&1 | FileCheck %s --check-prefix=MODULES
// MODULES: error: modules nest more than 500 deep here

// RUN: %{generate} calls 500 | ingle-opt --torch-inline-calls -o /dev/null
// RUN: %{generate} calls 501 | not ingle-opt --torch-inline-calls 2>&1 | FileCheck %s --check-prefix=CALLS
// CALLS: error: calls nest more than 500 deep here

// RUN: %{generate} doubling 100 | not ingle-opt --torch-inline-calls 2>&1 | FileCheck %s --check-prefix=OPS
// OPS: error: the model grows past 2000000 ops here

// RUN: %{generate} tuples 500 | ingle-opt --torch-functionalize -o /dev/null
// RUN: %{generate} tuples 501 | not ingle-opt --torch-functionalize 2>&1 | FileCheck %s --check-prefix=TUPLES
// TUPLES: error: containers nest more than 500 deep here

// RUN: %{generate} branches 255 | ingle-opt --torch-inline-calls --ingle-verify-input -o /dev/null
// RUN: %{generate} branches 256 | not ingle-opt --torch-inline-calls 2>&1 | FileCheck %s --check-prefix=REGIONS
// REGIONS: error: once inlined, regions nest more than 512 deep here

// RUN: %{generate} pairs 8 | ingle-opt --torch-simplify-values -o /dev/null
// RUN: %{generate} pairs 60 | not ingle-opt --torch-simplify-values 2>&1 | FileCheck %s --check-prefix=RESULTS
// RESULTS: error: the results have more than 65536 parts, or nest more than 500 deep
