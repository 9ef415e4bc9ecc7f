"""Turns an ONNX file into the text of the `torch` dialect, by way of torch-mlir's converter.

That converter needs the rank of every tensor, knows only recent opsets, and passes sizes through
tensors, where the compiler would lose track of which are equal. It also gets some ops wrong without
a word. So the graph is rebuilt first, one node at a time. From the top down:

    model        reads the file, and writes the function around the graph
    nodes        walks a graph, with its functions and branches
    opsets       states an old op as the newest opset would
    corrections  the ops that the converter gets wrong, in terms of those that it gets right
    attention, quantized, recurrent, resizing, windows
                 the same, for those families
    shapes       the ops that take sizes as operands
    graph        gives each op its types, and writes it for the converter
    folding      works out small constants, and arithmetic on sizes
    audited      the ops and attributes that the converter is trusted with
    values       tensors and sizes
    text         writes the lines of IR
"""
