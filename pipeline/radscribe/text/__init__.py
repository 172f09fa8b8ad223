"""Report text: sections, the labeler, de-identification and training targets."""
