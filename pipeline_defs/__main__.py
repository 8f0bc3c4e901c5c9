"""`python -m pipeline_defs` is the `pricetrail` command."""

from pipeline_defs.cli.main import main

if __name__ == "__main__":
    main()
