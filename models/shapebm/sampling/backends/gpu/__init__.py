"""The wgpu kernel, and the process that keeps a GPU driver apart from the program."""
