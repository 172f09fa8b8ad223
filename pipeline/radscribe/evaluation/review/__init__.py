"""The review page: one offline HTML file about a run."""
