"""What a model knows of chests before it has read a report: pretraining on labelled films."""
