"""Saved models and pickles, which hold the same bytes. `docs/format.md` is the specification.

`container` frames and checks the bytes, `values` spells Python objects in JSON, `models` says what a model
consists of, `records` maps its fitted record to keys, `format1` upgrades an old description, and `writing`
gets the bytes safely to the disk.
"""
