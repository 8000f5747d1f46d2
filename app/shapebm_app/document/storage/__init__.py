"""Document files: writing, reading, and converting those of earlier versions."""
