"""Work beside the window: tasks on threads and in processes, and the sampler link. No Qt."""
