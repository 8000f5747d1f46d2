"""Writing the masks of any sources as one COCO, YOLO or LabelMe data set. See docs/data-sets.md."""
