"""Read, choose the image, measure, judge."""
