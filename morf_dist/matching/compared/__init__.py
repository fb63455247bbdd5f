"""The matchers that the papers compare with."""
