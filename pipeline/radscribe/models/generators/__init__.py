"""Report generators. Each fits `interface.Generator`, and can be teacher and student."""
