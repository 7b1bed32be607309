"""The networks' own functions, run on stand-ins that write an ONNX graph."""
