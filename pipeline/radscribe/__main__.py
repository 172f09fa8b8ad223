"""`python -m radscribe`."""

from radscribe.cli import main

main()
