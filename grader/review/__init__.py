"""`grade review`: finish a graded class by hand.

`open_class` reads the folder, `deciding` writes decisions into it, and `updater` carries them through to the
gradebook. `questions` and `groups` find and group the answers. Only `web` knows about HTTP.
"""
