// RUN: ingle-opt --list-attributes | FileCheck %s --check-prefix=ATTRIBUTES
// ATTRIBUTES:      "name": "ingle.state",
// ATTRIBUTES-NEXT: "places": [
// ATTRIBUTES-NEXT:   "an argument",
// ATTRIBUTES-NEXT:   "a result"
// ATTRIBUTES:      "name": "te.schedule",

// RUN: ingle-opt --list-lowerings | FileCheck %s --check-prefix=LOWERINGS
// LOWERINGS:      "op": "aten.add.Tensor",
// LOWERINGS-NEXT: "op_on_numbers": ""
// LOWERINGS:      "family": "Numbers",
// LOWERINGS-NEXT: "op": "aten.add.bool",
// LOWERINGS-NEXT: "op_on_numbers": "aten.add"
