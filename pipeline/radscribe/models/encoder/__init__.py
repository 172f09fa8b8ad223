"""From a study's images to regions, a global feature and findings (Zhou et al., section 3.1)."""
