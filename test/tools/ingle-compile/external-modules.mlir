// RUN: rm -rf %t && split-file %s %t && cd %t
// DEFINE: %{list} = unset
// DEFINE: %{compile} = sed 's|LIST|%{list}|' template > in/model.mlir && ingle-compile in/model.mlir -o out
// DEFINE: %{refuse} = sed 's|LIST|%{list}|' template | not ingle-compile - -o out 2>&1

// A relative path starts from the module's folder, and a file is linked once.
// REDEFINE: %{list} = ["-a b.c", "./-a b.c"]
// RUN: cp in/seven.c 'in/-a b.c' && %{compile} --static-library=m
// RUN: llvm-nm out/model.so | FileCheck %s --check-prefix=LOCAL
// RUN: llvm-nm out/libm.a | FileCheck %s --check-prefix=LOCAL
// LOCAL: t seven

// RUN: cc -c -fPIC -I%S/../../../include in/seven.c -o in/seven.o && llvm-ar rc in/seven.a in/seven.o
// REDEFINE: %{list} = ["seven.o", "seven.a"]
// RUN: %{compile}
// REDEFINE: %{list} = ["in/seven.o"]
// RUN: sed 's|LIST|%{list}|' template | not ingle-compile - -o out --target=aarch64 2>&1 \
// RUN:   | FileCheck %s --check-prefix=OTHER
// OTHER: error: cannot link '{{.*}}/in/seven.o': its code is for x86_64, not for aarch64

// REDEFINE: %{list} = ["in/seven.c"]
// RUN: sed 's|LIST|%{list}|' template | env CC='clang --target=aarch64-linux-gnu' ingle-compile - -o out --target=aarch64
// RUN: sed 's|LIST|%{list}|' template | env CC=no-such-compiler not ingle-compile - -o out 2>&1 \
// RUN:   | FileCheck %s --check-prefix=COMPILER
// COMPILER: seven.c': there is no C compiler 'no-such-compiler'; name one in CC

// REDEFINE: %{list} = ["in/broken.c"]
// RUN: %{refuse} | FileCheck %s --check-prefix=BROKEN
// BROKEN: error: cannot link '{{.*}}/in/broken.c': cc failed:
// BROKEN: broken.c:1:{{.*}}error

// REDEFINE: %{list} = ["nowhere.o"]
// RUN: %{refuse} | FileCheck %s --check-prefix=MISSING
// MISSING: nowhere.o': No such file or directory

// REDEFINE: %{list} = ["template"]
// RUN: %{refuse} | FileCheck %s --check-prefix=KIND
// KIND: template': it is not an ELF object, a static library, or a file that ends in .c

// REDEFINE: %{list} = [1]
// RUN: %{refuse} | FileCheck %s --check-prefix=ATTRIBUTE
// ATTRIBUTE: error: ingle.external_modules of the module is [1], but must be a list of strings

// REDEFINE: %{list} = ["in/seven.c"]
// RUN: sed 's|LIST|%{list}|' template | env CC='env cc -g' ingle-compile - -o out

// RUN: head -c 400 in/seven.a > cut.a
// REDEFINE: %{list} = ["cut.a"]
// RUN: %{refuse} | FileCheck %s --check-prefix=CUT
// CUT: error: cannot link '{{.*}}/cut.a': {{.+}}

// REDEFINE: %{refuse} = sed 's|LIST|%{list}|' caller | not ingle-compile - -o out 2>&1
// REDEFINE: %{list} = []
// RUN: %{refuse} | FileCheck %s --check-prefix=UNDEFINED
// UNDEFINED: <stdin>:3:{{.*}} cannot call the C function 'seven': no external module defines it

// RUN: cp in/seven.a other.a
// REDEFINE: %{list} = ["in/seven.a", "other.a"]
// RUN: %{refuse} | FileCheck %s --check-prefix=TWICE
// TWICE: 'seven': both '{{.*}}/seven.a' and '{{.*}}/other.a' define it; rename one

// RUN: echo 'int seven = 7;' > data.c
// REDEFINE: %{list} = ["data.c"]
// RUN: %{refuse} | FileCheck %s --check-prefix=DATA
// DATA: 'seven': in '{{.*}}/data.c' it is a variable

// RUN: echo '__thread int calls; int seven(void) { return ++calls; }' > local.c
// RUN: sed 's|LIST|["local.c"]|' caller | ingle-compile - -o out

//--- caller
module attributes {ingle.external_modules = LIST} {
  func.func @forward(%x: !torch.vtensor<[2],f32>) -> !torch.vtensor<[2],f32> {
    %y = torch.external "seven"(%x) for "mine.seven" : (!torch.vtensor<[2],f32>) -> (!torch.vtensor<[2],f32>)
    return %y : !torch.vtensor<[2],f32>
  }
}

//--- template
module attributes {ingle.external_modules = LIST} {
  func.func @forward(%x: tensor<f32>) -> tensor<f32> {
    return %x : tensor<f32>
  }
}

//--- in/seven.c
#include <ingle-c/Runtime.h>
int seven(void) { return INGLE_DL_BOOL + 1; }

//--- in/broken.c
int seven(
