//===- TEOps.td - The ops of tensor expressions ------------*- tablegen -*-===//
//
// Bytecode stores an op's properties by position, and they include the sizes of
// its operand segments. So an op that has been released cannot gain either.
//
//===----------------------------------------------------------------------===//

#ifndef INGLE_DIALECT_TE_IR_TEOPS_TD
#define INGLE_DIALECT_TE_IR_TEOPS_TD

include "ingle/Dialect/TE/IR/TEAttrs.td"
include "mlir/IR/EnumAttr.td"
include "mlir/IR/OpAsmInterface.td"
include "mlir/IR/OpBase.td"
include "mlir/Interfaces/ControlFlowInterfaces.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class TE_Op<string mnemonic, list<Trait> traits = []>
    : Op<TE_Dialect, mnemonic, traits> {
  let hasVerifier = 1;
}

class TE_RegionOp<string mnemonic, list<Trait> traits = []>
    : TE_Op<mnemonic, traits # [
        RecursiveMemoryEffects,
        DeclareOpInterfaceMethods<OpAsmOpInterface,
                                  ["getAsmBlockArgumentNames"]>]> {
  let hasCustomAssemblyFormat = 1;
  let hasRegionVerifier = 1;
  let hasVerifier = 0;
  let skipDefaultBuilders = 1;
}

def TE_Scalar : AnyTypeOf<[AnySignlessInteger, AnyFloat]>;
def TE_Tensor : RankedTensorOf<[TE_Scalar]>;

def TE_ReduceKind : I32EnumAttr<"ReduceKind", "how a reduction combines", [
    I32EnumAttrCase<"Add", 0, "add">,
    I32EnumAttrCase<"Mul", 1, "mul">,
    I32EnumAttrCase<"Max", 2, "max">,
    I32EnumAttrCase<"Min", 3, "min">,
    I32EnumAttrCase<"And", 4, "and">,
    I32EnumAttrCase<"Or", 5, "or">]> {
  let cppNamespace = "::ingle::te";
}

def TE_ComputeOp : TE_RegionOp<"compute"> {
  let summary = "Define tensors element by element";
  let description = [{
    The body takes an index for each axis, and yields each result's element
    there. Extents that the type leaves open follow in square brackets.

    - (C1) There is a result, and all results have one shape.
    - (C2) There is an extent for each dynamic axis.
    - (C3) The body takes an index for each axis.
    - (C4) The body yields the results' element types.
    - (C5) The body holds only loads, reductions, fallbacks, and scalar ops
      without regions or side effects.

    ```mlir
    func.func @transpose(%x: tensor<2x3xf32>) -> tensor<3x2xf32> {
      %y = te.compute (%i, %j) : tensor<3x2xf32> {
        %v = te.load %x[%j, %i] : tensor<2x3xf32>
        te.yield %v : f32
      }
      return %y : tensor<3x2xf32>
    }
    ```
  }];
  let arguments = (ins Variadic<Index>:$dynamicExtents);
  let results = (outs Variadic<TE_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let builders = [
    OpBuilder<(ins "::mlir::TypeRange":$types,
                   "::mlir::ValueRange":$dynamicExtents, "BodyBuilder":$body)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Block *getBody() { return &getRegion().front(); }
    ::mlir::Block::BlockArgListType getIndices() {
      return getBody()->getArguments();
    }
    ::mlir::OperandRange getYielded() {
      return getBody()->getTerminator()->getOperands();
    }
    ::llvm::ArrayRef<int64_t> getShape() {
      return ::llvm::cast<::mlir::ShapedType>(getType(0)).getShape();
    }
  }];
}

def TE_ReduceOp : TE_RegionOp<"reduce", [AttrSizedOperandSegments]> {
  let summary = "Combine terms over a range of indices";
  let description = [{
    The body yields a term for each point of the range. Terms are combined in
    any order and grouping, and a product may be fused with the sum that takes
    it. An empty range gives the identity. `max` and `min` propagate NaN, and
    take integers as signed.

    In place of a kind, a reduction may have several accumulators, their
    identities, and an associative and commutative combiner.

    - (C1) It is inside a `te.compute` or a `te.scan`.
    - (C2) It has a kind and one result, or identities and a combiner.
    - (C3) No extent is negative, and the body takes an index for each.
    - (C4) The identities, the terms and what the combiner yields have the
      results' types, and the combiner takes them twice.
    - (C5) `and` and `or` take integers.

    ```mlir
    func.func @total_and_peak(%x: tensor<8xf32>) -> (tensor<f32>, tensor<f32>) {
      %lowest = arith.constant 0xFF800000 : f32
      %y:2 = te.compute () : tensor<f32>, tensor<f32> {
        %total = te.reduce add (%k < 8) : f32 {
          %v = te.load %x[%k] : tensor<8xf32>
          te.yield %v : f32
        }
        %peak = te.reduce (%k < 8) from(%lowest) : f32 {
          %v = te.load %x[%k] : tensor<8xf32>
          te.yield %v : f32
        } combine (%a: f32, %b: f32) {
          %larger = arith.maximumf %a, %b : f32
          te.yield %larger : f32
        }
        te.yield %total, %peak : f32, f32
      }
      return %y#0, %y#1 : tensor<f32>, tensor<f32>
    }
    ```
  }];
  let arguments = (ins OptionalAttr<TE_ReduceKind>:$kind,
                       DenseI64ArrayAttr:$staticExtents,
                       Variadic<Index>:$dynamicExtents,
                       Variadic<TE_Scalar>:$identities);
  let results = (outs Variadic<TE_Scalar>:$results);
  let regions = (region SizedRegion<1>:$region, MaxSizedRegion<1>:$combiner);
  let builders = [
    OpBuilder<(ins "ReduceKind":$kind,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$extents,
                   "BodyBuilder":$body)>,
    OpBuilder<(ins "::mlir::ValueRange":$identities,
                   "::llvm::ArrayRef<::mlir::OpFoldResult>":$extents,
                   "BodyBuilder":$body, "BodyBuilder":$combiner)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Block *getBody() { return &getRegion().front(); }
    ::mlir::Block::BlockArgListType getIndices() {
      return getBody()->getArguments();
    }
    ::mlir::OperandRange getYielded() {
      return getBody()->getTerminator()->getOperands();
    }
  }];
}

def TE_ScanOp : TE_RegionOp<"scan", [AttrSizedOperandSegments]> {
  let summary = "Define tensors as running combinations along an axis";
  let description = [{
    Each element combines the body's terms from the start of `axis` up to and
    including its own index. That is done in order, unless the scan is
    `unordered`, which allows any order and grouping. The running values may be
    wider floats than the results, as in `from(%zero : f64)`, and each element
    is then rounded from them. The constraints of `te.compute` hold, with the
    identities' types for what the body yields.

    - (C6) `axis` is one of the results' axes.
    - (C7) Each identity has its result's element type, or is a wider float.
    - (C8) The combiner takes the identities' types twice, and yields them.

    ```mlir
    func.func @cumsum(%x: tensor<8xi64>) -> tensor<8xi64> {
      %zero = arith.constant 0 : i64
      %y = te.scan (%i) along 0 from(%zero) : tensor<8xi64> {
        %v = te.load %x[%i] : tensor<8xi64>
        te.yield %v : i64
      } combine (%a: i64, %b: i64) {
        %sum = arith.addi %a, %b : i64
        te.yield %sum : i64
      }
      return %y : tensor<8xi64>
    }
    ```
  }];
  let arguments = (ins I64Attr:$axis, Variadic<Index>:$dynamicExtents,
                       Variadic<TE_Scalar>:$identities);
  let results = (outs Variadic<TE_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region, SizedRegion<1>:$combiner);
  let builders = [
    OpBuilder<(ins "::mlir::TypeRange":$types,
                   "::mlir::ValueRange":$dynamicExtents, "int64_t":$axis,
                   "::mlir::ValueRange":$identities, "BodyBuilder":$body,
                   "BodyBuilder":$combiner)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Block *getBody() { return &getRegion().front(); }
    ::mlir::Block::BlockArgListType getIndices() {
      return getBody()->getArguments();
    }
    ::llvm::ArrayRef<int64_t> getShape() {
      return ::llvm::cast<::mlir::ShapedType>(getType(0)).getShape();
    }
    bool isUnordered() { return (*this)->hasAttr(kUnorderedAttr); }
  }];
}

def TE_ScatterOp : TE_RegionOp<"scatter",
                               [AllTypesMatch<["destination", "result"]>]> {
  let summary = "Define a tensor as another with some elements replaced";
  let description = [{
    The body runs for each point of a range, in row-major order, and ends with a
    `te.put` that says which element gets which value. A later point wins over
    an earlier one. With a combiner, the element becomes the combination of what
    it holds and the value.

    In an `unordered` scatter the points may run at once, and an element that
    several of them write gets any value.

    The destination does not change, as no tensor does. Its memory is reused
    when nothing reads it afterwards, and then the cost is that of the range.

    - (C1) No extent is negative, and the body takes an index for each.
    - (C2) The body holds only loads, and scalar ops without regions or side
      effects.
    - (C3) It puts a value of the element type, with a subscript for each axis.
    - (C4) The combiner takes the element type twice, and yields it.

    ```mlir
    func.func @histogram(%counts: tensor<256xi64>, %bytes: tensor<9xi8>)
        -> tensor<256xi64> {
      %one = arith.constant 1 : i64
      %y = te.scatter (%i < 9) into %counts : tensor<256xi64> {
        %byte = te.load %bytes[%i] : tensor<9xi8>
        %bin = arith.index_castui %byte : i8 to index
        te.put %one at [%bin] : i64
      } combine (%old: i64, %value: i64) {
        %sum = arith.addi %old, %value : i64
        te.yield %sum : i64
      }
      return %y : tensor<256xi64>
    }
    ```
  }];
  let arguments = (ins TE_Tensor:$destination, DenseI64ArrayAttr:$staticExtents,
                       Variadic<Index>:$dynamicExtents);
  let results = (outs TE_Tensor:$result);
  let regions = (region SizedRegion<1>:$region, MaxSizedRegion<1>:$combiner);
  let builders = [
    // The body has its indices, and nothing else yet.
    OpBuilder<(ins "::mlir::Value":$destination,
                   "::llvm::ArrayRef<int64_t>":$staticExtents,
                   "::mlir::ValueRange":$dynamicExtents)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Block *getBody() { return &getRegion().front(); }
    ::mlir::Block::BlockArgListType getIndices() {
      return getBody()->getArguments();
    }
    PutOp getPut();
    bool isUnordered() { return (*this)->hasAttr(kUnorderedAttr); }
  }];
}

def TE_PutOp : TE_Op<"put", [Pure, Terminator, HasParent<"ScatterOp">]> {
  let summary = "End the body of a scatter with a value and its place";
  let description = [{
    The subscripts are affine, as those of `te.load` are, and must be in bounds.

    ```mlir
    func.func @set_tail(%x: tensor<8xf32>, %v: f32) -> tensor<8xf32> {
      %y = te.scatter (%i < 3) into %x : tensor<8xf32> {
        te.put %v at [%i + 5] : f32
      }
      return %y : tensor<8xf32>
    }
    ```
  }];
  let arguments = (ins TE_Scalar:$value, AffineMapAttr:$map,
                       Variadic<Index>:$indices);
  let hasCustomAssemblyFormat = 1;
}

def TE_SortOp : TE_Op<"sort", [NoMemoryEffect,
                               AllElementTypesMatch<["keys", "sorted"]>]> {
  let summary = "Find the smallest keys of each row, in order";
  let description = [{
    Gives as many keys as the results' last axis has room for, from the smallest
    up, and where each lies in its row. Keys are signed, and equal ones keep
    their order. Any other order is a matter of computing other keys. Extents
    that the results' type leaves open follow in square brackets.

    With `at`, it is a selection: each row gives only the key that would come at
    its rank, which counts from 0 and is clamped to the row.

    - (C1) The results have one shape, and an extent for each dynamic axis.
    - (C2) That is the shape of the keys, but its last axis may be shorter.
    - (C3) Ranks have that shape too, and its last axis is 1. They come before
      the extents.

    ```mlir
    func.func @three_smallest(%x: tensor<2x100xi32>) -> tensor<2x3xi64> {
      %sorted, %positions = te.sort %x
          : tensor<2x100xi32> -> tensor<2x3xi32>, tensor<2x3xi64>
      return %positions : tensor<2x3xi64>
    }

    func.func @pick(%x: tensor<2x100xi32>, %ranks: tensor<2x1xi64>) -> tensor<2x1xi32> {
      %picked, %positions = te.sort %x at(%ranks : tensor<2x1xi64>)
          : tensor<2x100xi32> -> tensor<2x1xi32>, tensor<2x1xi64>
      return %picked : tensor<2x1xi32>
    }
    ```
  }];
  let arguments = (ins Non0RankedTensorOf<[I32, I64]>:$keys,
                       Variadic<AnyTypeOf<[RankedTensorOf<[I64]>, Index]>>
                           :$ranksAndExtents);
  let results = (outs RankedTensorOf<[I32, I64]>:$sorted,
                      RankedTensorOf<[I64]>:$positions);
  let assemblyFormat = [{
    $keys `` custom<RanksAndExtents>($ranksAndExtents, type($ranksAndExtents))
    attr-dict `:` type($keys) `->` type($sorted) `,` type($positions)
  }];
  let extraClassDeclaration = [{
    /// Null unless it is a selection.
    ::mlir::TypedValue<::mlir::RankedTensorType> getRanks();
    ::mlir::OperandRange getDynamicExtents() {
      return getRanksAndExtents().drop_front(getRanks() ? 1 : 0);
    }
  }];
}

def TE_AttentionOp : TE_RegionOp<"attention"> {
  let summary = "Mix values by the softmax of their keys' scores";
  let description = [{
    The indices are those of the result, then the key `j`, then the depth `d`.
    Of the result's, the one at `query_axis` is the query `i`, the last is the
    column `e`, and the others are the batch `b`. The body says what an element
    of the queries, the keys and the values is, and makes a score of a product:

    ```text
    product[b, i, j] = sum over d of query[b, i, d] * key[b, j, d]
    result[b, i, e]  = sum over j of softmax(score[b, i, :])[j] * value[b, j, e]
    ```

    A key is *hidden* from a query if its score is -inf. With `causal`, so is
    each key with `j > i`, and `te.attend` may bound the keys too. The value of
    a hidden key need not be read. A query that sees none of one or more keys
    gets NaN, or zeros with `or_zero`. `--te-expand-attention` gives the same
    result as computes.

    - (C1) No extent is negative. The result has the first extents, two or
      more, and elements of `f32` or `f64`.
    - (C2) `query_axis` is one of the result's axes, and not the last.
    - (C3) The body takes an index for each extent, and the product. It holds
      only loads, and scalar ops without regions or side effects.
    - (C4) It ends with a `te.attend` of the result's element type.
    - (C5) Each operand of that depends only on what the formulas above give
      it. The score may also depend on the product, and the bounds on the keys
      depend only on `b` and `i`.

    ```mlir
    func.func @attend(%q: tensor<4x9x16xf32>, %kv: tensor<2x9x16xf32>)
        -> tensor<4x9x16xf32> {
      %scale = arith.constant 0.25 : f32
      %y = te.attention (%h < 4, %i < 9, %e < 16, %j < 9, %d < 16) query_axis 1
          product(%p: f32) causal : tensor<4x9x16xf32> {
        %query = te.load %q[%h, %i, %d] : tensor<4x9x16xf32>
        %key = te.load %kv[%h floordiv 2, %j, %d] : tensor<2x9x16xf32>
        %value = te.load %kv[%h floordiv 2, %j, %e] : tensor<2x9x16xf32>
        %score = arith.mulf %p, %scale : f32
        te.attend %query, %key, %value, %score : f32
      }
      return %y : tensor<4x9x16xf32>
    }
    ```
  }];
  let arguments = (ins DenseI64ArrayAttr:$staticExtents,
                       Variadic<Index>:$dynamicExtents, I64Attr:$queryAxis,
                       UnitAttr:$causal, UnitAttr:$orZero);
  let results = (outs RankedTensorOf<[F32, F64]>:$result);
  let regions = (region SizedRegion<1>:$region);
  let builders = [
    // The body has its arguments, and nothing else yet. The queries are the
    // result's last axis but one.
    OpBuilder<(ins "::mlir::Type":$element,
                   "::llvm::ArrayRef<int64_t>":$staticExtents,
                   "::mlir::ValueRange":$dynamicExtents)>
  ];
  let extraClassDeclaration = [{
    ::mlir::Block *getBody() { return &getRegion().front(); }
    ::mlir::Block::BlockArgListType getIndices() {
      return getBody()->getArguments().drop_back();
    }
    /// The batch and the query, in the result's order.
    ::mlir::Block::BlockArgListType getRowIndices() {
      return getIndices().drop_back(3);
    }
    ::mlir::Value getQueryIndex() { return getIndices()[getQueryAxis()]; }
    ::mlir::Value getColumnIndex() { return getIndices().drop_back(2).back(); }
    ::mlir::Value getKeyIndex() { return getIndices().drop_back().back(); }
    ::mlir::Value getDepthIndex() { return getIndices().back(); }
    ::mlir::Value getProduct() { return getBody()->getArguments().back(); }
    AttendOp getAttend();

    /// The ops of the body that work out `value`, in order, if those that
    /// `isKnown` accepts are given.
    ::llvm::SmallVector<::mlir::Operation *>
    getSlice(::mlir::Value value,
             ::llvm::function_ref<bool(::mlir::Value)> isKnown = nullptr);
    /// Whether `value` is `source`, or the body works it out from that.
    bool dependsOn(::mlir::Value value, ::mlir::Value source);
    /// Why the body breaks (C5), or "".
    ::std::string findStrayDependence();
  }];
}

def TE_AttendOp : TE_Op<"attend", [
    Pure, Terminator, AttrSizedOperandSegments, HasParent<"AttentionOp">,
    AllTypesMatch<["query", "key", "value", "score"]>]> {
  let summary = "End the body of a `te.attention`";
  let description = [{
    Gives an element of the queries, the keys and the values, and the score. The
    keys before `first`, and those from `end` on, are hidden from the query. So
    `end` can be the length of a padded sequence, and both can state a window.

    With `hint`, the bounds only save work: the score gives the keys outside
    them no weight, unless a product overflows or is NaN. A query whose product
    with key `first` does so then sees those keys too.

    ```mlir
    func.func @padded(%x: tensor<2x9x16xf32>, %lengths: tensor<2xi64>)
        -> tensor<2x9x16xf32> {
      %y = te.attention (%b < 2, %i < 9, %e < 16, %j < 9, %d < 16) query_axis 1
          product(%p: f32) : tensor<2x9x16xf32> {
        %query = te.load %x[%b, %i, %d] : tensor<2x9x16xf32>
        %key = te.load %x[%b, %j, %d] : tensor<2x9x16xf32>
        %value = te.load %x[%b, %j, %e] : tensor<2x9x16xf32>
        %length = te.load %lengths[%b] : tensor<2xi64>
        te.attend %query, %key, %value, %p to %length : f32
      }
      return %y : tensor<2x9x16xf32>
    }
    ```
  }];
  let arguments = (ins AnyFloat:$query, AnyFloat:$key, AnyFloat:$value,
                       AnyFloat:$score, Optional<I64>:$first,
                       Optional<I64>:$end, UnitAttr:$hint);
  let assemblyFormat = [{
    $query `,` $key `,` $value `,` $score (`from` $first^)? (`to` $end^)?
    attr-dict `:` type($score)
  }];
  let hasVerifier = 0;
}

def TE_LoadOp : TE_Op<"load", [NoMemoryEffect, AttrSizedOperandSegments]> {
  let summary = "Read one element of a tensor";
  let description = [{
    The subscripts are affine in any index values, with `floordiv`, `ceildiv`
    and `mod` by positive constants. A size, written `symbol(%n)`, counts as a
    constant, and as 1 where it is a divisor of 0. With `else`, a subscript out
    of bounds gives that value. Without it, the subscripts must be in bounds.

    - (C1) There is a subscript for each axis.
    - (C2) The subscripts are affine, and have an operand for each dimension
      and symbol.
    - (C3) The result and the `else` value have the tensor's element type.

    ```mlir
    func.func @pad(%x: tensor<4xf32>) -> tensor<6xf32> {
      %zero = arith.constant 0.0 : f32
      %y = te.compute (%i) : tensor<6xf32> {
        %v = te.load %x[%i - 1] else %zero : tensor<4xf32>
        te.yield %v : f32
      }
      return %y : tensor<6xf32>
    }
    ```
  }];
  let arguments = (ins TE_Tensor:$tensor, AffineMapAttr:$map,
                       Variadic<Index>:$indices, Optional<TE_Scalar>:$pad);
  let results = (outs TE_Scalar:$result);
  let hasCustomAssemblyFormat = 1;
  let builders = [
    OpBuilder<(ins "::mlir::Value":$tensor, "::mlir::AffineMap":$map,
                   "::mlir::ValueRange":$indices,
                   CArg<"::mlir::Value", "{}">:$pad)>
  ];
  let extraClassDeclaration = [{
    ::llvm::ArrayRef<int64_t> getShape() {
      return getTensor().getType().getShape();
    }
    /// The operands of the subscripts that are not sizes.
    ::mlir::OperandRange getDims() {
      return getIndices().take_front(getMap().getNumDims());
    }
  }];
}

def TE_DotOp : TE_Op<"dot", [Pure]> {
  let summary = "Multiply the elements packed in two words, and add the products";
  let description = [{
    Each operand is a word: an integer that holds two or four elements. Elements
    in the same place are widened to the result's type and multiplied. Words are
    of type `i32`, unless `in` gives their types, as in
    `te.dot %a, %b : i16, i8 in i32, i16 -> i32`.

    A `ui8` or a `ui16` is unsigned, other integers are signed, and an integer
    sum wraps. A `ui7` is a byte whose top bit is 0. If that bit is set, the
    result depends on the target.

    In a sum, it is one instruction on a target that has a dot product for these
    types. The one for `bf16` takes denormal numbers as 0.

    - (C1) Both words hold two elements, or both hold four.
    - (C2) Either the elements are `bf16` or `f16` and the result is `f32`, or
      they are `ui7` or integers of 8 or 16 bits and the result is `i32`.

    ```mlir
    func.func @dot(%a: tensor<8xi32>, %b: tensor<8xi32>) -> tensor<f32> {
      %y = te.compute () : tensor<f32> {
        %sum = te.reduce add (%k < 8) : f32 {
          %left = te.load %a[%k] : tensor<8xi32>
          %right = te.load %b[%k] : tensor<8xi32>
          %both = te.dot %left, %right : bf16, bf16 -> f32
          te.yield %both : f32
        }
        te.yield %sum : f32
      }
      return %y : tensor<f32>
    }
    ```
  }];
  let arguments = (ins AnyTypeOf<[I16, I32, I64]>:$lhs,
                       AnyTypeOf<[I16, I32, I64]>:$rhs, TypeAttr:$lhsElement,
                       TypeAttr:$rhsElement);
  let results = (outs AnyTypeOf<[F32, I32]>:$result);
  let assemblyFormat = [{
    $lhs `,` $rhs attr-dict `:` $lhsElement `,` $rhsElement ``
    custom<WordTypes>(type($lhs), type($rhs)) `->` type($result)
  }];
  let extraClassDeclaration = [{
    /// The elements in each word.
    int64_t countTerms();
  }];
}

def TE_LookupOp : TE_Op<"lookup", [Pure]> {
  let summary = "Replace each byte of a word with an entry of a small table";
  let description = [{
    The low four bits of each byte of `codes` pick one of 16 bytes. The high
    four bits are ignored. It decodes weights of 4 bits into a word for
    `te.dot`. Most CPUs do that for a whole vector with one shuffle.

    - (C1) The table has 16 entries.

    ```mlir
    func.func @count_bits(%codes: tensor<8xi32>) -> tensor<8xi32> {
      %y = te.compute (%i) : tensor<8xi32> {
        %word = te.load %codes[%i] : tensor<8xi32>
        %counts = te.lookup %word in [0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]
        te.yield %counts : i32
      }
      return %y : tensor<8xi32>
    }
    ```
  }];
  let arguments = (ins I32:$codes,
      ConfinedAttr<DenseI8ArrayAttr, [DenseArrayCount<16>]>:$table);
  let results = (outs I32:$result);
  let assemblyFormat = "$codes `in` $table attr-dict";
  let hasVerifier = 0;
}

def TE_ChooseOp : TE_Op<"choose", [Pure]> {
  let summary = "Pick one of several values by its position";
  let description = [{
    A position past the last option gives the last. It lets a body work out a
    small block of elements together. Where the options are the same for
    neighbouring elements, a kernel computes them once for all of those.

    - (C1) There is an option, and each has the result's type.

    ```mlir
    func.func @butterflies(%x: tensor<8xf32>) -> tensor<4x2xf32> {
      %y = te.compute (%i, %j) : tensor<4x2xf32> {
        %a = te.load %x[%i * 2] : tensor<8xf32>
        %b = te.load %x[%i * 2 + 1] : tensor<8xf32>
        %sum = arith.addf %a, %b : f32
        %difference = arith.subf %a, %b : f32
        %v = te.choose %j of %sum, %difference : f32
        te.yield %v : f32
      }
      return %y : tensor<4x2xf32>
    }
    ```
  }];
  let arguments = (ins Index:$position, Variadic<TE_Scalar>:$options);
  let results = (outs TE_Scalar:$result);
  let assemblyFormat = [{
    $position `of` $options attr-dict `:` type($result)
    `` custom<SameTypes>(ref($options), ref(type($result)), type($options))
  }];
}

def TE_FallbackOp : TE_Op<"fallback", [
    RecursiveMemoryEffects, AllTypesMatch<["value", "result"]>,
    HasParent<"ComputeOp">]> {
  let summary = "Keep a value, or else work it out another way";
  let description = [{
    Gives `value` if `ok`, and otherwise what the body yields. Unlike the second
    operand of a select, the body costs nothing while it is not needed, and no
    layout or schedule is chosen for its sake. It must be safe to run either way.

    - (C1) The body is as that of a `te.compute`, with no index and no fallback,
      and yields the value's type.

    ```mlir
    func.func @mean(%total: f32, %x: tensor<8xf32>) -> tensor<f32> {
      %eighth = arith.constant 0.125 : f32
      %y = te.compute () : tensor<f32> {
        %quick = arith.mulf %total, %eighth : f32
        %ok = math.isfinite %quick : f32
        %mean = te.fallback %ok, %quick : f32 {
          %careful = te.reduce add (%k < 8) : f32 {
            %v = te.load %x[%k] : tensor<8xf32>
            %part = arith.mulf %v, %eighth : f32
            te.yield %part : f32
          }
          te.yield %careful : f32
        }
        te.yield %mean : f32
      }
      return %y : tensor<f32>
    }
    ```
  }];
  let arguments = (ins I1:$ok, TE_Scalar:$value);
  let results = (outs TE_Scalar:$result);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    $ok `,` $value attr-dict `:` type($result) $region
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
}

def TE_BoundedOp : TE_Op<"bounded", [Pure]> {
  let summary = "State the range of a size";
  let description = [{
    Gives its operand, which must be from `min` to `max` once the checks before
    it have passed. Passes use the range to drop guards and to size scratch
    memory.

    - (C1) `min` is from 0 to `max`.

    ```mlir
    func.func @length(%x: tensor<?xf32>) -> index {
      %axis = arith.constant 0 : index
      %dim = tensor.dim %x, %axis : tensor<?xf32>
      %length = te.bounded %dim from 1 to 512
      return %length : index
    }
    ```
  }];
  let arguments = (ins Index:$size, I64Attr:$min, I64Attr:$max);
  let results = (outs Index:$result);
  let assemblyFormat = "$size `from` $min `to` $max attr-dict";
}

def TE_SizeOp : TE_Op<"size", [Pure]> {
  let summary = "Work out a size from others";
  let description = [{
    Passes see through it, and so know that two extents are equal, or that one
    is the product of others. The operands must not be negative.

    - (C1) It has one expression, and an operand for each symbol.
    - (C2) The expression is a polynomial in the symbols, or one with no
      negative coefficient and then a `floordiv` by a positive constant.

    ```mlir
    func.func @tokens(%batch: index, %length: index) -> index {
      %count = te.size [symbol(%batch) * (symbol(%length) + 1)]
      return %count : index
    }
    ```
  }];
  let arguments = (ins AffineMapAttr:$map, Variadic<Index>:$sizes);
  let results = (outs Index:$result);
  let hasCustomAssemblyFormat = 1;
}

def TE_SizedOp : TE_Op<"sized", [Pure, AllTypesMatch<["tensor", "result"]>]> {
  let summary = "State the dynamic extents of an argument";
  let description = [{
    Gives its operand, which must have these extents once the checks before it
    have passed.

    - (C1) The tensor is an argument of the function, or of a `te.kernel`.
    - (C2) There is an extent for each dynamic axis.

    ```mlir
    func.func @first(%x: tensor<?x?xf32>, %n: index) -> f32 {
      %square = te.sized %x [%n, %n] : tensor<?x?xf32>
      %v = te.load %square[0, 0] : tensor<?x?xf32>
      return %v : f32
    }
    ```
  }];
  let arguments = (ins TE_Tensor:$tensor, Variadic<Index>:$dynamicExtents);
  let results = (outs TE_Tensor:$result);
  let assemblyFormat = [{
    $tensor ` ` `[` $dynamicExtents `]` attr-dict `:` type($tensor)
  }];
}

def TE_CheckOp : TE_Op<"check", [MemoryEffects<[MemWrite]>]> {
  let summary = "Fail the call unless a condition holds";
  let description = [{
    The caller gets the message, with the next value in place of each `{}`, and
    the op's module path and line. No pass removes a check. Loads do not rely on
    one to stay in bounds: a gather also clamps its index. Only the checks on the
    sizes of arguments, which come first, are trusted.

    - (C1) The message has a `{}` for each value.

    ```mlir
    func.func @in_range(%token: tensor<i64>) {
      %size = arith.constant 100 : i64
      %v = te.load %token[] : tensor<i64>
      %ok = arith.cmpi ult, %v, %size : i64
      te.check %ok, "index {} is out of range for size {}"(%v, %size)
      return
    }
    ```
  }];
  let arguments = (ins I1:$condition, StrAttr:$message, Variadic<I64>:$values);
  let assemblyFormat = [{
    $condition `,` $message (`` `(` $values^ `)`)? attr-dict
  }];
}

def TE_ExternalOp : TE_Op<"external", [AttrSizedOperandSegments,
                                       MemoryEffects<[MemWrite]>]> {
  let summary = "Have a C function compute tensors";
  let description = [{
    The function is as `ingle-c/External.h` states, and is in one of the files
    that the module lists. It runs on the CPU. If it does not return 0, the call
    fails, as at a `te.check`, with a message that names `origin`. No pass
    removes the op, merges it with another or moves it into `prepare`.

    Extents that the results' types leave open follow in square brackets. The
    function's buffers count from 0, arguments first and then results. `nones`
    has the places of the arguments that are None, which have no operand, and
    `uint8s` those of the buffers whose bytes are unsigned.

    - (C1) `symbol` is a C identifier that does not start with `_` or `ingle_`,
      and that libc and libm do not have.
    - (C2) There is a result, and an extent for each dynamic axis.
    - (C3) Each element type is one of the header's dtypes.
    - (C4) The places rise, and those of `uint8s` have elements of `i8`.

    ```mlir
    module attributes {ingle.external_modules = ["/src/clip.c"]} {
      func.func @clip(%x: tensor<?xf32>, %most: f64, %n: index) -> tensor<?xf32> {
        %y = te.external "my_clip"(%x, %most) [%n] for "mine.clip"
            {nones = array<i64: 1>} : (tensor<?xf32>, f64) -> tensor<?xf32>
        return %y : tensor<?xf32>
      }
    }
    ```
  }];
  let arguments = (ins StrAttr:$symbol, StrAttr:$origin,
                       Variadic<AnyTypeOf<[TE_Tensor, TE_Scalar]>>:$arguments,
                       Variadic<Index>:$dynamicExtents,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$nones,
                       DefaultValuedAttr<DenseI64ArrayAttr, "{}">:$uint8s);
  let results = (outs Variadic<TE_Tensor>:$results);
  let assemblyFormat = [{
    $symbol `(` $arguments `)` (` ` `[` $dynamicExtents^ `]`)? `for` $origin
    attr-dict `:` functional-type($arguments, $results)
  }];
  let extraClassDeclaration = [{
    /// The IngleDType of each of the function's buffers.
    ::llvm::SmallVector<int32_t> getDTypes();
    ::mlir::OperandRange getDynamicExtentsOf(::mlir::OpResult result);
  }];
}

def TE_InvokeOp : TE_Op<"invoke", [AttrSizedOperandSegments]> {
  let summary = "Call a C function on buffers";
  let description = [{
    What `--ingle-bufferize` makes of a `te.external`, before a check of the
    status. `dtypes` has the header's number for each of the function's buffers.

    - (C1) `symbol` is as for `te.external`.
    - (C2) There is an operand for each dtype but 0, which no output has. It is
      a scalar or a dense buffer of that dtype, with `i8` for a bool.

    ```mlir
    func.func @clip(%x: memref<8xf32>, %most: f64, %y: memref<8xf32>) -> i32 {
      %status = te.invoke "my_clip" [9, 0, 10, 9]
          ins(%x, %most : memref<8xf32>, f64) outs(%y : memref<8xf32>)
      return %status : i32
    }
    ```
  }];
  let arguments = (ins StrAttr:$symbol, DenseI32ArrayAttr:$dtypes,
                       Variadic<AnyTypeOf<[AnyMemRef, TE_Scalar]>>:$inputs,
                       Variadic<AnyMemRef>:$outputs);
  let results = (outs I32:$status);
  let assemblyFormat = [{
    $symbol $dtypes (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    `outs` `(` $outputs `:` type($outputs) `)` attr-dict
  }];
}

def TE_KernelOp : TE_Op<"kernel", [AttrSizedOperandSegments, SingleBlock]> {
  let summary = "Compute tensors from buffers, and store them in buffers";
  let description = [{
    The body sees each input as a tensor, and each tensor that it returns is
    written to an output. A tensor that it does not return has no buffer, and
    the task's schedule says where its parts are kept. Scalars and sizes come
    from outside. `--ingle-bufferize` makes this op, and `--ingle-emit-loops`
    turns it into loops.

    - (C1) The body takes a tensor for each input, and returns one for each
      output. Each buffer is dense, and has its tensor's shape and element type,
      with `i8` for a bool.
    - (C2) The body holds only computes, scans, scatters, sorts, attention and
      `te.sized`, and uses no tensor from outside.
    - (C3) Each returned tensor is computed in the body, and is returned once.
    - (C4) A scatter works in place: its destination is an input that nothing
      else reads, and it is returned to the same buffer. No other output is also
      an input or another output.

    ```mlir
    func.func @negate(%x: memref<4xf32>, %y: memref<4xf32>) {
      te.kernel ins(%x : memref<4xf32>) outs(%y : memref<4xf32>) {
      ^body(%input: tensor<4xf32>):
        %negated = te.compute (%i) : tensor<4xf32> {
          %v = te.load %input[%i] : tensor<4xf32>
          %r = arith.negf %v : f32
          te.yield %r : f32
        }
        te.return %negated : tensor<4xf32>
      }
      return
    }
    ```
  }];
  let arguments = (ins Arg<Variadic<AnyMemRef>, "", [MemRead]>:$inputs,
                       Arg<Variadic<AnyMemRef>, "", [MemWrite]>:$outputs);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    (`ins` `(` $inputs^ `:` type($inputs) `)`)?
    (`outs` `(` $outputs^ `:` type($outputs) `)`)? attr-dict-with-keyword $region
  }];
  let hasVerifier = 0;
  let hasRegionVerifier = 1;
  let extraClassDeclaration = [{
    ::mlir::OperandRange getReturned() {
      return getBody()->getTerminator()->getOperands();
    }
  }];
}

def TE_ReturnOp : TE_Op<"return", [Pure, ReturnLike, Terminator,
                                   HasParent<"KernelOp">]> {
  let summary = "End a `te.kernel` with the tensors for its outputs";
  let arguments = (ins Variadic<TE_Tensor>:$tensors);
  let assemblyFormat = "($tensors^ `:` type($tensors))? attr-dict";
  let hasVerifier = 0;
}

def TE_YieldOp : TE_Op<"yield", [
    Pure, Terminator,
    ParentOneOf<["ComputeOp", "FallbackOp", "ReduceOp", "ScanOp",
                 "ScatterOp"]>]> {
  let summary = "End a body or a combiner with its values";
  let arguments = (ins Variadic<TE_Scalar>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
  let hasVerifier = 0;
}

#endif // INGLE_DIALECT_TE_IR_TEOPS_TD
