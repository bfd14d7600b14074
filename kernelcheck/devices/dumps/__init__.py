"""The output of clinfo and deviceQuery, as people save it, to `Answers`."""
