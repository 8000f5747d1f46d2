"""The wgpu kernel, and the child process that isolates GPU drivers from the program."""
