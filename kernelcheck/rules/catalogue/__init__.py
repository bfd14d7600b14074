"""One file for each rule, named for it. Each has a `SPEC`, and needs no other registering."""
