//===- AbstractValue.h - Torch values across scf ops ------------*- C++ -*-===//

#ifndef INGLE_CONVERSION_TORCHTOTE_ABSTRACTVALUE_H
#define INGLE_CONVERSION_TORCHTOTE_ABSTRACTVALUE_H

#include "ingle/Conversion/TorchToTE/Lowering.h"

namespace ingle::lowering {

/// What is known at compile time of a value that a branch chooses or a loop
/// carries. The rest of it travels as SSA values.
class AbstractValue {
public:
  enum class Meeting {
    /// What both sides give stays what it is.
    Branches,
    /// Numbers and tensors always travel.
    Iterations,
  };

  /// The most exact one that holds both values, or an error that says why
  /// there is none. Lists from `firstOwnList` on were made inside the op.
  static FailureOr<AbstractValue> merge(Lowering &te, const TorchValue &a,
                                        const TorchValue &b, Meeting meeting,
                                        size_t firstOwnList);

  bool operator==(const AbstractValue &other) const;
  /// Makes the sizes of 0 dynamic.
  void expectGrowth();

  /// Appends the SSA values for a value that this one holds.
  void pack(Lowering &te, const TorchValue &value,
            SmallVector<mlir::Value> &packed) const;
  /// The reverse. `next` gives each SSA value, which has the given type.
  TorchValue unpack(Lowering &te,
                    function_ref<mlir::Value(mlir::Type)> next) const;

private:
  enum class Kind { Fixed, Scalar, Tensor, Complex, List, Tuple };
  class Merger;

  mlir::Value packTensor(Lowering &te, const TorchValue &value) const;

  Kind kind = Kind::Fixed;
  TorchValue fixed;
  DType dtype = DType::Bool;
  Shape shape;
  std::vector<AbstractValue> elements;
};

} // namespace ingle::lowering

#endif // INGLE_CONVERSION_TORCHTOTE_ABSTRACTVALUE_H
