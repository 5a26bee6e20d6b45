"""A fitted record as an ONNX model.

`inputs` says what a caller feeds, `features` turns that into what the trees read, `trees` adds up their
leaves, and `export` makes the answers of the sums. `graph` writes the operators. `inputs` and `text` work
without the onnx package.
"""
