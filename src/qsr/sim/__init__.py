"""A simulated home: seeded rooms, an RGB-D camera and exact truth."""

TUNING_SEEDS = range(100)
"""The homes that may be looked at, tuned on and shown in demos."""
FIRST_TEST_SEED = 1000
"""Homes from this seed up are held out for reported figures."""
