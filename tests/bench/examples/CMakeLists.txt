# The program that measures the examples' operations.
add_benchmark_program(examples measure.cc example_inputs)
