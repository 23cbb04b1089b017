"""The benchmark of whosit beside its peers. docs/performance.md describes the method."""
