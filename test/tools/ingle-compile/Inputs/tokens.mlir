// Makes inputs for embedding.mlir.
func.func @good(%sink: !lazy.sink) {
  %c0 = arith.constant 0 : index
  %tokens = arith.constant dense<[2, 0]> : vector<2xi64>
  %y = lazy.reserve %sink[0] : memref<2xi64>
  vector.store %tokens, %y[%c0] : memref<2xi64>, vector<2xi64>
  lazy.set %sink[0], %y : memref<2xi64>
  return
}

func.func @bad(%sink: !lazy.sink) {
  %c0 = arith.constant 0 : index
  %tokens = arith.constant dense<[2, 7]> : vector<2xi64>
  %y = lazy.reserve %sink[0] : memref<2xi64>
  vector.store %tokens, %y[%c0] : memref<2xi64>, vector<2xi64>
  lazy.set %sink[0], %y : memref<2xi64>
  return
}
