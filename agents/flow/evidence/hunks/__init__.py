"""Finds which hunks of a change its tests check, by taking one away and running the tests.

`splitting` cuts a change into hunks, `mutants` takes one away, and `judging` decides what to run
and what the runs show. `asking` is the gate's part, and `running` the background job's.
"""
