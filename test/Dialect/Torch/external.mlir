// RUN: ingle-opt %s --split-input-file --verify-diagnostics | ingle-opt --split-input-file | FileCheck %s

// CHECK: torch.external "f"(%{{.+}}, %{{.+}}) [%{{.+}}] for "mine.f" : (!torch.vtensor, !torch.none) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[?],i1>)
func.func @round_trip(%x: !torch.vtensor, %none: !torch.none, %n: !torch.int) {
  %y:2 = torch.external "f"(%x, %none) [%n] for "mine.f"
      : (!torch.vtensor, !torch.none) -> (!torch.vtensor<[2],f32>, !torch.vtensor<[?],i1>)
  return
}

// -----

// expected-error @below {{cannot call a function named "a.b": that is no C identifier}}
%y = torch.external "a.b"() for "mine.f" : () -> !torch.vtensor<[2],f32>

// -----

// expected-error @below {{must have a result}}
torch.external "f"() for "mine.f" : () -> ()

// -----

// expected-error @below {{results must have a known rank and dtype}}
%y = torch.external "f"() for "mine.f" : () -> !torch.vtensor<[2],unk>

// -----

// expected-error @below {{has 0 sizes for 1 dynamic axes}}
%y = torch.external "f"() for "mine.f" : () -> !torch.vtensor<[?],f32>
