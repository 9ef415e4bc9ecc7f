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
