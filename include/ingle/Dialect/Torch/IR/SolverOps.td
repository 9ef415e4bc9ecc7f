//===- SolverOps.td - Small linear algebra -----------------*- tablegen -*-===//

#ifndef INGLE_DIALECT_TORCH_IR_SOLVEROPS_TD
#define INGLE_DIALECT_TORCH_IR_SOLVEROPS_TD

include "ingle/Dialect/Torch/IR/AtenBase.td"

// Inverses and solutions.
def AtenInverseOp : Aten<"aten.inverse", ValueSemantics, (ins Tensor:$self)>;
def AtenLinalgInvOp : Aten<"aten.linalg_inv", ValueSemantics, (ins Tensor:$a)>;
def AtenLinalgInvExOp : Aten<"aten.linalg_inv_ex", ValueSemantics, (ins Tensor:$a, Bool:$check_errors), (outs TensorResult:$inverse, TensorResult:$info)>;
def AtenLinalgSolveOp : Aten<"aten.linalg_solve", ValueSemantics, (ins Tensor:$a, Tensor:$b, Bool:$left)>;
def AtenLinalgSolveExOp : Aten<"aten.linalg_solve_ex", ValueSemantics, (ins Tensor:$a, Tensor:$b, Bool:$left, Bool:$check_errors), (outs TensorResult:$result, TensorResult:$info)>;
def AtenLinalgSolveExWithFactorsOp : Aten<"aten._linalg_solve_ex", ValueSemantics, (ins Tensor:$a, Tensor:$b, Bool:$left, Bool:$check_errors), (outs TensorResult:$result, TensorResult:$lu, TensorResult:$pivots, TensorResult:$info)>;
def AtenLinalgSolveTriangularOp : Aten<"aten.linalg_solve_triangular", ValueSemantics, (ins Tensor:$self, Tensor:$b, Bool:$upper, Bool:$left, Bool:$unitriangular)>;
def AtenTriangularSolveOp : Aten<"aten.triangular_solve", ValueSemantics, (ins Tensor:$self, Tensor:$a, Bool:$upper, Bool:$transpose, Bool:$unitriangular), (outs TensorResult:$solution, TensorResult:$cloned_coefficient)>;
def AtenLinalgTensorinvOp : Aten<"aten.linalg_tensorinv", ValueSemantics, (ins Tensor:$self, Int:$ind)>;
def AtenLinalgTensorsolveOp : Aten<"aten.linalg_tensorsolve", ValueSemantics, (ins Tensor:$self, Tensor:$other, Opt<List<Int>>:$dims)>;
def AtenLinalgCheckErrorsOp : Aten<"aten._linalg_check_errors", ValueSemantics, (ins Tensor:$info, Str:$api_name, Bool:$is_matrix), (outs)>;

// Determinants.
def AtenDetOp : Aten<"aten.det", ValueSemantics, (ins Tensor:$self)>;
def AtenLinalgDetOp : Aten<"aten.linalg_det", ValueSemantics, (ins Tensor:$a)>;
def AtenLinalgDetWithFactorsOp : Aten<"aten._linalg_det", ValueSemantics, (ins Tensor:$a), (outs TensorResult:$result, TensorResult:$lu, TensorResult:$pivots)>;
def AtenSlogdetOp : Aten<"aten.slogdet", ValueSemantics, (ins Tensor:$self), (outs TensorResult:$sign, TensorResult:$logabsdet)>;
def AtenLinalgSlogdetOp : Aten<"aten.linalg_slogdet", ValueSemantics, (ins Tensor:$a), (outs TensorResult:$sign, TensorResult:$logabsdet)>;
def AtenLinalgSlogdetWithFactorsOp : Aten<"aten._linalg_slogdet", ValueSemantics, (ins Tensor:$a), (outs TensorResult:$sign, TensorResult:$logabsdet, TensorResult:$lu, TensorResult:$pivots)>;
def AtenLogdetOp : Aten<"aten.logdet", ValueSemantics, (ins Tensor:$self)>;

// Factors.
def AtenLinalgLuOp : Aten<"aten.linalg_lu", ValueSemantics, (ins Tensor:$a, Bool:$pivot), (outs TensorResult:$p, TensorResult:$l, TensorResult:$u)>;
def AtenLinalgLuFactorOp : Aten<"aten.linalg_lu_factor", ValueSemantics, (ins Tensor:$a, Bool:$pivot), (outs TensorResult:$lu, TensorResult:$pivots)>;
def AtenLinalgLuFactorExOp : Aten<"aten.linalg_lu_factor_ex", ValueSemantics, (ins Tensor:$a, Bool:$pivot, Bool:$check_errors), (outs TensorResult:$lu, TensorResult:$pivots, TensorResult:$info)>;
def AtenLuWithInfoOp : Aten<"aten._lu_with_info", ValueSemantics, (ins Tensor:$self, Bool:$pivot, Bool:$check_errors), (outs TensorResult:$lu, TensorResult:$pivots, TensorResult:$info)>;
def AtenLinalgLuSolveOp : Aten<"aten.linalg_lu_solve", ValueSemantics, (ins Tensor:$lu, Tensor:$pivots, Tensor:$b, Bool:$left, Bool:$adjoint)>;
def AtenLuSolveOp : Aten<"aten.lu_solve", ValueSemantics, (ins Tensor:$self, Tensor:$lu, Tensor:$pivots)>;
def AtenLuUnpackOp : Aten<"aten.lu_unpack", ValueSemantics, (ins Tensor:$lu, Tensor:$pivots, Bool:$unpack_data, Bool:$unpack_pivots), (outs TensorResult:$p, TensorResult:$l, TensorResult:$u)>;
def AtenLinalgCholeskyOp : Aten<"aten.linalg_cholesky", ValueSemantics, (ins Tensor:$self, Bool:$upper)>;
def AtenLinalgCholeskyExOp : Aten<"aten.linalg_cholesky_ex", ValueSemantics, (ins Tensor:$self, Bool:$upper, Bool:$check_errors), (outs TensorResult:$l, TensorResult:$info)>;
def AtenCholeskySolveOp : Aten<"aten.cholesky_solve", ValueSemantics, (ins Tensor:$self, Tensor:$factor, Bool:$upper)>;
def AtenCholeskyInverseOp : Aten<"aten.cholesky_inverse", ValueSemantics, (ins Tensor:$self, Bool:$upper)>;

// Functions of a matrix.
def AtenMatrixPowerOp : Aten<"aten.matrix_power", ValueSemantics, (ins Tensor:$self, Int:$n)>;
def AtenLinalgMatrixPowerOp : Aten<"aten.linalg_matrix_power", ValueSemantics, (ins Tensor:$self, Int:$n)>;
def AtenMatrixExpOp : Aten<"aten.matrix_exp", ValueSemantics, (ins Tensor:$self)>;
def AtenLinalgMatrixExpOp : Aten<"aten.linalg_matrix_exp", ValueSemantics, (ins Tensor:$self)>;

#endif // INGLE_DIALECT_TORCH_IR_SOLVEROPS_TD
