"""Image files to pixels: grey, bone bright, scaled by each image's own range."""
