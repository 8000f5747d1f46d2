"""Mid-level features of photos (Mittelman et al., sections 3 and 5). See docs/photos.md."""
