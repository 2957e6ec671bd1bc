"""Measuring the rule tables that suit this machine."""
