"""All that knows the formats of earlier releases: model folders, params and ledgers."""
