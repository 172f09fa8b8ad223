"""From a data set's files to one table of studies, an image store and the splits."""
