"""The sampler link: its thread, its devices and the kernel cache. No Qt."""
