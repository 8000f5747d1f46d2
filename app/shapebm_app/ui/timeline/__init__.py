"""The timeline, and the commands for keys and motions."""
