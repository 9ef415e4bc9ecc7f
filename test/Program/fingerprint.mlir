// The fingerprint follows the code of prepare and of what it calls, and nothing else.

// DEFINE: %{hash} = ingle-opt --ingle-set-target=target=x86-64 --ingle-describe-functions
// DEFINE: %{cut} = grep -Eo 'fingerprint = "[0-9a-f]{32}"'
// RUN: cat %s | %{hash} | %{cut} > %t.first
// RUN: sed 's/"layer"/"other"/; s/math.sin/math.cos/' %s | %{hash} | %{cut} | diff - %t.first
// RUN: cat %s | %{hash} --mlir-print-debuginfo --mlir-elide-elementsattrs-if-larger=1 \
// RUN:   --mlir-use-nameloc-as-prefix=false | %{cut} | diff - %t.first
// RUN: sed 's/2.0]/3.0]/' %s | %{hash} --mlir-elide-elementsattrs-if-larger=1 | %{cut} > %t.second
// RUN: not diff %t.first %t.second

func.func private @task.scale(%w: tensor<2xf32>) -> tensor<2xf32> {
  %factor = arith.constant dense<[1.0, 2.0]> : tensor<2xf32> loc("layer")
  %scaled = arith.mulf %w, %factor : tensor<2xf32>
  return %scaled : tensor<2xf32>
}

func.func @prepare(%w: tensor<2xf32>) -> tensor<2xf32> attributes {ingle.prepare} {
  %scaled = call @task.scale(%w) : (tensor<2xf32>) -> tensor<2xf32>
  return %scaled : tensor<2xf32>
}

func.func @forward(%x: tensor<2xf32>) -> tensor<2xf32> {
  %y = math.sin %x : tensor<2xf32>
  return %y : tensor<2xf32>
}
