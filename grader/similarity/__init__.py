"""Find rare things that submissions have in common. docs/shared-work.md gives the rules.

`compare.compare` takes these steps: `fingerprints` hashes each line, `authors` collects each student's hashes,
`census` counts how rare each is, `pairs` picks who is worth a look, and `signs` finds the lines to show.
"""
