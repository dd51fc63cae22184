"""The case folder: its record, its meshes and the edits that lie on top of them."""
