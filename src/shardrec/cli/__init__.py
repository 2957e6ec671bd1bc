"""The `shardrec` command. Each subcommand parses flags, calls one library function and prints."""

from shardrec.cli.app import main

__all__ = ["main"]
